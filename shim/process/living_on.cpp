#include "process/living_on.hpp"

#include <pthread.h>

#include <csignal>

#include "process/reporter.hpp"
#include "record/record_file.hpp"
#include "record/supervisor.hpp"
#include "record/writer.hpp"

namespace cudiag::shim {
namespace {

enum class Stage : std::uint8_t { no_fault, waiting, reporting, over };
std::atomic<Stage> stage;

bool advance(Stage from, Stage to) { return stage.compare_exchange_strong(from, to); }

void* wait_and_report(void*) {
    constexpr long pause_microseconds = 50'000;
    record::Record& record = the_record();
    while (stage == Stage::waiting && monotonic_milliseconds() < record::fault_due_ms(record))
        sleep_microseconds(pause_microseconds);
    if (!advance(Stage::waiting, Stage::reporting)) return nullptr;
    if (report_living_on(record)) record.header.was_fault_shown = 1;
    stage = Stage::over;
    return nullptr;
}

}  // namespace

void report_fault_if_process_lives_on() {
    if (!advance(Stage::no_fault, Stage::waiting)) return;
    if (*record_path() != '\0' && is_supervised()) {
        wake_supervisor();
        return;
    }
    // The thread inherits this mask, so the program's signals stay with the program's threads.
    sigset_t all{}, before{};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread{};
    if (pthread_create(&thread, nullptr, wait_and_report, nullptr) == 0) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void call_off_report_of_fault() {
    if (advance(Stage::waiting, Stage::over)) return;
    while (stage == Stage::reporting) sleep_microseconds(1000);
}

void reset_living_on_after_fork() { stage = Stage::no_fault; }

}  // namespace cudiag::shim
