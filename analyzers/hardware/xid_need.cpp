#include "analyzers/hardware/xid_need.hpp"

#include "analyzers/common/catalogue.hpp"
#include "support/text/text.hpp"

namespace cudiag {

XidNeed need_after_xid(int code, std::string_view words) {
    using Remedy = XidKind::Action;
    const Remedy action = xid_kind(code) != nullptr ? xid_kind(code)->action : Remedy::none;
    if (action == Remedy::restart) return XidNeed::restart;
    const bool says_so = (action == Remedy::reset_if_fatal && contains(words, "Fatal")) ||  // and not "Nonfatal"
                         (action == Remedy::as_stated && contains(words, "to 0x") && !contains(words, "to 0x0 "));
    return action == Remedy::reset || says_so ? XidNeed::reset : XidNeed::nothing;
}

}  // namespace cudiag
