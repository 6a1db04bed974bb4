#include "sources/record/call_sites.hpp"

#include <ranges>
#include <set>

#include "sources/stack/pytorch_frames.hpp"

namespace cudiag {

Site CallSites::of(const record::Launch& launch, const std::string& kernel) {
    const record::Failure* fault = view_.fault();
    const bool met_fault = fault != nullptr && fault->site.native == launch.site.native &&
                           launch.number == view_.header().launches_before_fault;
    return in_model(launch.site, launch.model, kernel,
                    {launch.number - 1, launch.thread, met_fault ? fault->other_threads : 0});
}

Site CallSites::of(const record::Failure& failure, const std::string& kernel) {
    const std::uint64_t launches = view_.fault() != nullptr ? view_.header().launches_before_fault : UINT64_MAX;
    return in_model(failure.site, failure.model, kernel, {launches, failure.thread, failure.other_threads});
}

Site CallSites::of(const record::Collective& collective) {
    const Moment moment{collective.launches_before, collective.thread};
    // Python's frames need no debug information, which is slow to read.
    Site site = with_caller({0, collective.python}, "", moment);
    return site.user ? site : with_caller({collective.native, collective.python}, "", moment);
}

Site CallSites::in_model(record::Site recorded, record::InModel model, const std::string& kernel, Moment moment) {
    Site site = with_caller(recorded, kernel, moment);
    site.layer = layer(model.layer);
    if (site.is_recomputation) {
        site.forward = site.user;  // the running node is only the one that asked for it
    } else if (const auto forward = view_.value<record::Forward>(model.forward)) {
        add_forward(site, *forward, moment);
    }
    sites_.look_into_compiled_graph(site);
    if (!site.user) site.user = site.forward;
    return site;
}

Site CallSites::with_caller(record::Site recorded, const std::string& kernel, Moment moment) {
    Site site = sites_.site(recorded, kernel);
    if (is_replica_thread(site.python)) return sites_.site(recorded, kernel, replicas_caller(moment));
    return is_autograd_thread(site) ? sites_.site(recorded, kernel, backwards_caller(moment)) : site;
}

void CallSites::add_forward(Site& site, const record::Forward& forward, Moment moment) {
    const Site made = with_caller(forward.site, "", moment);
    if (!may_have_made(made.native, site.autograd_node)) return;
    site.forward = made.user;
    if (!site.library) site.library = made.library;
    if (site.layer.type.empty()) site.layer = layer(forward.layer);
}

Layer CallSites::layer(record::Ref ref) const {
    const auto recorded = view_.value<record::Layer>(ref).value_or(record::Layer{});
    return {view_.text(recorded.path), view_.text(recorded.type), view_.text(recorded.outermost_type)};
}

record::Ref CallSites::backwards_caller(Moment moment) const {
    const auto is_caller = [&](const Site& site) { return calls_autograd(site.python) && !is_autograd_thread(site); };
    // It is the Python thread that waits in backward(), if only one does.
    std::set<record::Ref> waiting;
    for (const record::Ref stack : view_.list<record::Ref>(moment.other_threads)) {
        if (is_caller({.python = sites_.python_stack(stack)})) waiting.insert(stack);
    }
    if (waiting.size() == 1) return *waiting.begin();
    // backward() starts by launching a kernel from the calling thread, to fill the first gradient.
    std::set<std::uint32_t> passed{moment.thread};
    for (const record::Launch& one : std::views::reverse(view_.launches())) {
        if (one.number > moment.launches_before || one.site.python == 0 || one.work == record::Work::copy) continue;
        if (!passed.insert(one.thread).second) continue;
        if (is_caller({.python = sites_.python_stack(one.site.python)})) return one.site.python;
    }
    return 0;
}

// DataParallel runs each replica in a thread of its own, after copying the inputs from the calling thread.
record::Ref CallSites::replicas_caller(Moment moment) const {
    std::set<record::Ref> seen;
    for (const record::Launch& one : std::views::reverse(view_.launches())) {
        if (one.number <= moment.launches_before && seen.insert(one.site.python).second &&
            calls_replicas(sites_.python_stack(one.site.python)))
            return one.site.python;
    }
    return 0;
}

}  // namespace cudiag
