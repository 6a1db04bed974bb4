// How `cudiag run` tells libcudiag-relay.so which descriptor stands in for the real stderr.
//
// That library talks to the relay by system calls, which no sanitizer or network wrapper of the program's sees.
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstring>

namespace cudiag::relay_link {

// Its words: the name of the relay's abstract socket; the stand-in's device, inode and stamp; and for a terminal, the
// stand-in's path and the real one's.
constexpr const char* variable = "CUDIAG_RELAY";

// A terminal's number is soon used again, so its time of making tells it from the next. A pipe's moves with each write.
inline long long stamp_of(const struct stat& info) {
    return S_ISCHR(info.st_mode) ? info.st_ctim.tv_sec * 1'000'000'000LL + info.st_ctim.tv_nsec : 0;
}

// Whoever connects is answered once all that was written before has been passed on. The answer is the errno of any text
// that was lost since the last one, and the real stderr.
class Answer {
public:
    explicit Answer(int error = 0, int descriptor = -1) : error_(error) {
        const cmsghdr header{CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
        std::memcpy(control_.data(), &header, sizeof header);
        std::memcpy(&control_[CMSG_LEN(0)], &descriptor, sizeof descriptor);
    }
    Answer(const Answer&) = delete;
    Answer& operator=(const Answer&) = delete;

    void send(int socket) const { sendmsg(socket, &message_, MSG_NOSIGNAL | MSG_DONTWAIT); }
    void receive(int socket) { syscall(SYS_recvmsg, socket, &message_, MSG_CMSG_CLOEXEC); }

    int error() const { return error_; }
    int descriptor() const {
        int number = -1;
        std::memcpy(&number, &control_[CMSG_LEN(0)], sizeof number);
        return number;
    }

private:
    int error_;
    iovec data_{&error_, sizeof error_};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
    msghdr message_{
        .msg_iov = &data_, .msg_iovlen = 1, .msg_control = control_.data(), .msg_controllen = control_.size()};
};

// Anybody on the machine can reach an abstract socket, or take the name of one that has gone.
inline bool is_own_peer(int socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    return syscall(SYS_getsockopt, socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

}  // namespace cudiag::relay_link
