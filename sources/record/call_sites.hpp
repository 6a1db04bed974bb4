// Where a call was made, as its user sees it: a helper thread's call stands at the line that the thread works for, and
// one of the backward pass has its forward operation.
#pragma once

#include "sources/record/sites.hpp"

namespace cudiag {

class CallSites {
public:
    CallSites(const RecordView& view, RecordSites& sites) : view_(view), sites_(sites) {}

    // `kernel` is the mangled name of what was launched, if anything.
    Site of(const record::Launch& launch, const std::string& kernel);
    Site of(const record::Failure& failure, const std::string& kernel);
    Site of(const record::Collective& collective);

private:
    struct Moment {
        std::uint64_t launches_before;
        std::uint32_t thread;
        record::Ref other_threads = 0;  // their Python stacks, if they were read
    };

    Site in_model(record::Site recorded, record::InModel model, const std::string& kernel, Moment moment);
    Site with_caller(record::Site recorded, const std::string& kernel, Moment moment);
    void add_forward(Site& site, const record::Forward& forward, Moment moment);
    Layer layer(record::Ref ref) const;
    record::Ref backwards_caller(Moment moment) const;
    record::Ref replicas_caller(Moment moment) const;

    const RecordView& view_;
    RecordSites& sites_;
};

}  // namespace cudiag
