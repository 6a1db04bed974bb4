#include "analyzers/libraries/libraries.hpp"

#include <algorithm>

#include "analyzers/common/catalogue.hpp"
#include "analyzers/common/gpus.hpp"
#include "analyzers/libraries/route.hpp"
#include "names/libraries.hpp"
#include "support/text/text.hpp"

namespace cudiag {
namespace {

constexpr std::size_t most_listed = 4;

// Avoiding the wrong copy is enough if the loader then comes to the right one.
void suggest_copy(Draft& draft, const Evidence& evidence, const LibraryFile& wrong, const LibraryFile& right) {
    const bool comes_later = right.route != LibraryFile::Route::none || wrong.route == LibraryFile::Route::preload;
    if (comes_later && suggest_avoiding(draft, wrong, evidence.process)) return;
    if (wrong.route == LibraryFile::Route::rpath) {
        draft.set("right", shell_quoted(right.path)).fix("fix_preload_right");  // an RPATH can beat LD_LIBRARY_PATH
    } else {
        suggest_preferring(draft, right);
    }
}

void describe_missing(Draft& draft, const LoadFailure& failure) {
    draft.summary(failure.needed_by.empty() ? "summary_name" : "summary_needed");
    if (!failure.suitable.empty()) {
        const LibraryFile& found = failure.suitable.front();
        const bool was_set_late = found.route == LibraryFile::Route::library_path;
        draft.fact("found", found.path).evidence(was_set_late ? "set_late" : "elsewhere");
        suggest_preferring(draft, found);
        return;
    }
    draft.set("folders", some_of(failure.searched, most_listed))
        .evidence(failure.searched.empty() ? "system_only" : "searched");
    std::vector<std::string> others(failure.other_versions.size());
    std::ranges::transform(failure.other_versions, others.begin(), &LibraryFile::path);
    if (!others.empty())
        draft.fact("other_versions", others).set("others", some_of(others, most_listed)).evidence("other_versions");
    const auto wheel = wheel_of(failure.library);
    draft.set("wheel", shell_quoted(wheel.value_or(""))).fix(wheel ? "fix_wheel" : "fix_install");
    if (!others.empty()) draft.set("installed", file_name(others.front())).fix("fix_rebuild");
}

void describe_clash(Draft& draft, const Evidence& evidence, const LoadFailure& failure) {
    draft.fact("symbol", failure.symbol).summary("summary_symbol");
    if (failure.found) describe_route(draft.fact("loaded", failure.found->path), *failure.found);
    if (failure.found && !failure.suitable.empty()) {
        const LibraryFile& right = failure.suitable.front();
        draft.fact("found", right.path).set("right", describe(right)).evidence("has_symbol");
        suggest_copy(draft, evidence, *failure.found, right);
    } else {
        draft.fix(is_driver_library(failure.library) ? "fix_driver" : "fix_upgrade");
    }
}

using Clash = std::pair<LibraryFile, LibraryFile>;

bool has_versions(const Clash& clash) {
    return contains(clash.first.version, ".") && contains(clash.second.version, ".");
}

// Two parts of one family that are measured to be of different releases, or else lie in different folders.
std::optional<Clash> find_clash(const Machine& machine, const std::string& family) {
    std::vector<LibraryFile> parts = machine.libraries;
    std::erase_if(parts, [&](const LibraryFile& file) { return library_family(file.path) != family; });
    for (auto one = parts.begin(); one != parts.end(); ++one) {
        for (auto other = one + 1; other != parts.end(); ++other) {
            // Two major versions live side by side, each with its own symbols.
            if (library_major(one->path) != library_major(other->path) || folder_of(*one) == folder_of(*other))
                continue;
            if (library_stem(one->path) == library_stem(other->path)) continue;
            const bool are_one_release =
                has_versions({*one, *other}) && ((one->version + ".").starts_with(other->version + ".") ||
                                                 other->version.starts_with(one->version + "."));
            if (!are_one_release) return std::pair(*one, *other);
        }
    }
    return std::nullopt;
}

Finding describe_family(Draft& draft, const Evidence& evidence, Clash clash) {
    auto& [right, wrong] = clash;
    const auto is_users_doing = [](const LibraryFile& file) {
        return file.route == LibraryFile::Route::library_path || file.route == LibraryFile::Route::preload;
    };
    if (is_users_doing(right) && !is_users_doing(wrong)) std::swap(right, wrong);
    draft.set("family", library_family(right.path)).fact("libraries", std::vector{right.path, wrong.path});
    draft.set("one", right.version).set("other", wrong.version);
    draft.summary(has_versions(clash) ? "summary_versions" : "summary_folders");
    describe_route(draft, right);
    describe_route(draft, wrong);
    if (!is_users_doing(wrong) || !suggest_avoiding(draft, wrong, evidence.process)) suggest_preferring(draft, right);
    return draft.finding();
}

std::optional<Finding> analyze_family(const Evidence& evidence, const FailedCall& call) {
    const Library library = call.status.library;
    if (library != Library::cublas && library != Library::cublaslt && library != Library::cudnn) return std::nullopt;
    const std::string family = library == Library::cudnn ? "cuDNN" : "cuBLAS";
    const bool status_says_so = contains_any(call.status.name, {"LIBRARY_VERSION_MISMATCH", "STATUS_VERSION_MISMATCH"});
    // A failure beneath the call, or a full GPU, is the better explanation.
    const bool is_explained = !call.beneath.empty() || (call.total_bytes != 0 && call.free_bytes < little_room);
    const bool may_say_so =
        !is_explained && contains_any(call.status.name, {"NOT_INITIALIZED", "INTERNAL_ERROR", "SUBLIBRARY"});
    const auto clash = find_clash(evidence.machine, family);
    if (!clash || !(status_says_so || may_say_so)) return std::nullopt;
    const Confidence unsaid = has_versions(*clash) ? Confidence::likely : Confidence::possible;
    Draft draft("library-mismatch", status_says_so ? Confidence::certain : unsaid, call);
    return describe_family(draft, evidence, *clash);
}

}  // namespace

std::optional<std::string> wheel_of(std::string_view path) {
    const std::string stem = library_family(path) == "cuBLAS" ? "libcublas" : library_stem(path);
    const auto found = catalogue().wheels.find(stem + "_" + std::to_string(library_major(path)));
    return found != catalogue().wheels.end() ? std::optional(found->second) : std::nullopt;
}

const LoadFailure* load_failure_of(const Evidence& evidence, const FailedCall& call) {
    const auto& failures = evidence.machine.load_failures;
    const auto found = std::ranges::find(failures, call.detail, &LoadFailure::message);
    return found != failures.end() ? &*found : nullptr;
}

bool is_last_word(const Evidence& evidence, const LoadFailure& failure) {
    return evidence.output && contains(evidence.output->final_error, failure.message);
}

std::string cause_of(const LoadFailure& failure) {
    return failure.symbol.empty() ? "library-missing" : "library-mismatch";
}

void describe_load_failure(Draft& draft, const Evidence& evidence, const LoadFailure& failure) {
    draft.fact("library", failure.library);
    if (!failure.needed_by.empty()) draft.fact("binary", failure.needed_by);
    draft.set("user", failure.needed_by.empty() ? "the program" : std::string(file_name(failure.needed_by)));
    if (failure.symbol.empty()) {
        describe_missing(draft, failure);
    } else {
        describe_clash(draft, evidence, failure);
    }
}

std::optional<Finding> check_families(const Evidence& evidence) {
    for (const char* family : {"cuBLAS", "cuDNN"}) {
        const auto clash = find_clash(evidence.machine, family);
        Draft draft("library-mismatch", Confidence::likely);
        if (clash && has_versions(*clash)) return describe_family(draft, evidence, *clash);
    }
    return std::nullopt;
}

std::optional<Finding> analyze_libraries(const Evidence& evidence, const FailedCall& call) {
    if (const LoadFailure* failure = load_failure_of(evidence, call)) {
        Draft draft(cause_of(*failure), is_last_word(evidence, *failure) ? Confidence::certain : Confidence::likely,
                    call);
        describe_load_failure(draft, evidence, *failure);
        return draft.finding();
    }
    if (auto finding = analyze_family(evidence, call)) return finding;
    return analyze_data_type(evidence, call);
}

}  // namespace cudiag
