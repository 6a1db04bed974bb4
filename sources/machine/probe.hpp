// Asks questions of code that may hang or crash, such as a broken driver, from a child process.
#pragma once

#include <dlfcn.h>
#include <fmt/format.h>

#include <chrono>
#include <functional>
#include <map>

#include "support/system/files.hpp"
#include "support/text/text.hpp"

namespace cudiag {

struct Answers {
    enum class Ending : std::uint8_t { finished, hung, crashed };

    std::map<std::string, std::string> facts;  // all that was told before the ending
    Ending ending = Ending::finished;
    int signal = 0;    // that ended it, if one did
    std::string step;  // the last that it began

    // Empty if it was not told.
    std::string text(const std::string& name) const { return text_named(facts, name); }

    template <typename Number = int>
    std::optional<Number> number(const std::string& name) const {
        const auto value = parse_integer(text(name));
        return value ? std::optional(static_cast<Number>(*value)) : std::nullopt;
    }
};

// The child's side.
class Teller {
public:
    explicit Teller(int pipe) : pipe_(pipe) {}

    template <typename Value>
    void tell(const std::string& name, const Value& value) const {
        write_all(pipe_, fmt::format("{}{}{}{}", name, '\0', value, '\0'));
    }

    // These are steps. A function that the library lacks gives `absent`.
    static constexpr int absent = -1;
    void* open(const char* library) const;

    template <typename... Arguments>
    int call(void* library, const char* name, Arguments... arguments) const {
        tell("step", name);
        const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
        return function != nullptr ? function(arguments...) : absent;
    }

private:
    int pipe_;
};

// The child starts at once, so several probes share their waiting.
class Probe {
public:
    Probe(const std::function<void(const Teller&)>& ask, std::chrono::milliseconds patience);
    Probe(const Probe&) = delete;
    Probe& operator=(const Probe&) = delete;
    ~Probe();

    // `waiting` is told the seconds since the start, several times a second.
    Answers wait(const std::function<void(std::uint64_t)>& waiting = {});

private:
    pid_t child_ = -1;
    Descriptor pipe_;
    std::chrono::steady_clock::time_point start_, deadline_;
};

}  // namespace cudiag
