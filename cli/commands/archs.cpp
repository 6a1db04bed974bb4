#include "names/archs.hpp"

#include <fmt/format.h>

#include "cli/commands/command.hpp"
#include "report/json/json.hpp"
#include "report/render/render.hpp"
#include "sources/binary/gpu_images.hpp"
#include "support/system/terminal.hpp"

namespace cudiag {
namespace {

ListedBinary listed(const std::string& path, const std::vector<FatBinary>& fat_binaries) {
    ListedBinary binary{.path = path, .images = image_counts(fat_binaries)};
    for (const std::string& target : targets_of(fat_binaries))
        (is_ptx(target) ? binary.ptx : binary.cubin).push_back(target);
    return binary;
}

// One unreadable file does not cost the answers for the others.
int list_archs(const std::vector<std::string>& paths, const std::string& format) {
    if (paths.empty()) throw UserError("no file was given; try: cudiag archs ./program");
    ArchListing listing;
    Progress progress;
    for (std::size_t index = 0; index < paths.size(); ++index) {
        const std::string& path = paths[index];
        try {
            listing.binaries.push_back(
                listed(path, read_gpu_images(open_in_scan(path, index, paths.size(), progress))));
        } catch (const UserError& error) {
            progress.erase();
            say(fmt::format("cannot read {}: {}", path, error.what()));
            listing.errors.push_back({path, error.what()});
        }
    }
    progress.erase();
    print(format == "json" ? to_json(listing) : render_binaries(listing.binaries));
    return listing.errors.empty() ? 0 : 2;
}

std::string chosen_format;
std::vector<std::string> given_paths;

}  // namespace

Command archs_subcommand() {
    return {
        .name = "archs",
        .summary = "List the GPU architectures that binaries were built for.",
        .options = {{"--format", "Default: text", &chosen_format, {"text", "json"}},
                    {"BINARY", "An executable, library, object file, cubin, fat binary or PTX file", &given_paths}},
        .examples = {"cudiag archs ./program", "cudiag archs --format json build/*.so"},
        .run = [] { return list_archs(given_paths, chosen_format); },
    };
}

}  // namespace cudiag
