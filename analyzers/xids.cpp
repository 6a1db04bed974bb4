#include "analyzers/xids.hpp"

#include "analyzers/catalogue.hpp"
#include "analyzers/text.hpp"

namespace cudiag {

XidNeed need_after_xid(int code, std::string_view words) {
    const auto kind = catalogue().xids.find(code);
    const std::string action = kind != catalogue().xids.end() ? kind->second.action : "";
    if (action == "restart") return XidNeed::restart;
    const bool says_so = (action == "reset if fatal" && contains(words, "Fatal")) ||  // and not "Nonfatal"
                         (action == "as stated" && contains(words, "to 0x") && !contains(words, "to 0x0 "));
    return action == "reset" || says_so ? XidNeed::reset : XidNeed::nothing;
}

}  // namespace cudiag
