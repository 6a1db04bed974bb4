#include "names/symbols.hpp"

#include <cxxabi.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <memory>

#include "support/text/pattern.hpp"

namespace cudiag {
namespace {

constexpr std::size_t longest_kept_arguments = 40;
constexpr std::string_view abi_tag = "[abi:";

struct Parts {
    std::string name;
    std::string template_arguments;  // the function's own, with their brackets
};

Parts take_apart(std::string_view signature) {
    static const RE2 nameless_scope(R"((?:\(anonymous namespace\)|<unnamed>)::)", RE2::Latin1);
    std::string text(signature);
    RE2::GlobalReplace(&text, nameless_scope, "");
    Parts parts;
    int depth = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char letter = text[at];
        if (depth == 0 && parts.name.ends_with("operator") && std::isalnum(static_cast<unsigned char>(letter)) == 0 &&
            letter != '_') {
            parts.name += text.substr(at, text.find('(', at + 1) - at);
            break;
        }
        if (depth == 0 && letter == '(') break;
        if (text.compare(at, abi_tag.size(), abi_tag) == 0) {  // Numba's run to a hundred characters
            at = std::min(text.find(']', at), text.size());
            continue;
        }
        if (letter == '<' && depth++ == 0) parts.template_arguments.clear();
        if (depth > 0) {
            parts.template_arguments += letter;
            if (letter == '>') --depth;
        } else if (letter == ' ') {
            parts = {};  // that was the return type
        } else {
            parts.name += letter;
            parts.template_arguments.clear();
        }
    }
    return parts;
}

std::string last_part(const std::string& name) { return name.substr(name.find_last_of(":*&") + 1); }

// PyTorch's generic kernels differ only in a functor or lambda deep in their arguments.
std::string operation_in(std::string_view arguments) {
    std::string word;
    for (const char letter : arguments) {
        if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_') {
            word += letter;
            continue;
        }
        const bool is_plumbing = contains_any(word, {"gpu_", "naryFunctor", "func_wrapper"});
        if (!is_plumbing &&
            (contains_any(word, {"Functor", "kernel", "KernelImpl", "_cuda", "launch_"}) || word.ends_with("Ops")))
            return word;
        word.clear();
    }
    return "...";
}

// The user's lambda or functor, among the many types of a library that launches it. Failing that, the library's own.
std::string functor_in(std::string_view arguments) {
    static const Pattern lambda(R"(\{lambda\([^{}]*\)#(\d+)\})"), type(R"([A-Za-z_][\w:]*)");
    static const Pattern librarys(R"((?:thrust|cub|cuda|std|Kokkos|RAJA|camp|__gnu_cxx)::.*|__nv.*|.*::)");
    static const Pattern keyword(
        "unsigned|signed|char|short|int|long|float|double|bool|void|const|true|false|__half\\d?|"
        "anonymous|namespace|lambda|operator|auto:?\\d*|u?l{0,2}|[a-z]+[234]");
    static const Pattern operation(R"(.*::(\w+_functor|plus|minus|multiplies|maximum|minimum|negate|less|greater))");
    std::string own, first_operation;
    type.for_each(arguments, [&](const Pattern::Groups& match) {
        const std::string_view name = match[0], rest = after(arguments, name);
        if (first_operation.empty()) first_operation = operation.capture_in(name);
        // What follows a bracket or a colon is a member of the type before it.
        const bool is_member = before(arguments, name).ends_with(':');
        // One that is pointed to is the type of the data.
        const bool is_data =
            contains(arguments, std::string(name) + "*") || contains(arguments, "ptr<" + std::string(name));
        if (!own.empty() || is_member || is_data || keyword.is_all_of(name)) return;
        if (name.ends_with("::") && rest.starts_with("{lambda")) {  // main has no list of parameters
            own = fmt::format("lambda {} in {}", lambda.capture_in(rest), name.substr(0, name.size() - 2));
        } else if (!librarys.is_all_of(name)) {
            const std::string number = rest.starts_with('(') ? lambda.capture_in(rest) : "";
            own = number.empty() ? std::string(name) : fmt::format("lambda {} in {}", number, name);
        }
    });
    if (!own.empty()) return own;
    return first_operation.empty() ? "..." : first_operation;
}

std::string shortened(const Parts& parts) {
    static const Pattern launcher("(?:thrust|cub|Kokkos|RAJA)::.*");
    const std::string& arguments = parts.template_arguments;
    if (launcher.is_all_of(parts.name) && !arguments.empty()) return "<" + functor_in(arguments) + ">";
    if (arguments.size() <= longest_kept_arguments) return arguments;
    const std::string operation = operation_in(arguments);
    const bool is_users_launcher = !parts.name.starts_with("at::") && contains(arguments, "{lambda");
    return "<" + (operation == "..." && is_users_launcher ? functor_in(arguments) : operation) + ">";
}

}  // namespace

std::string demangle(const std::string& symbol) {
    if (!symbol.starts_with("_Z")) return symbol;
    const std::unique_ptr<char, void (*)(void*)> text(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                      std::free);
    return text != nullptr ? text.get() : symbol;
}

std::string qualified_name(std::string_view signature) { return take_apart(signature).name; }

std::string base_name(std::string_view signature) { return last_part(qualified_name(signature)); }

Kernel kernel_from_symbol(const std::string& symbol) {
    constexpr std::size_t longest_name = 200;
    const Parts parts = take_apart(demangle(symbol));
    return {symbol, (last_part(parts.name) + shortened(parts)).substr(0, longest_name)};
}

bool is_generic_kernel(std::string_view name) {
    return contains_any(
        name, {"elementwise_kernel", "reduce_kernel", "multi_tensor_apply_kernel", "vectorized_gather_kernel"});
}

std::string documented_name(std::string_view api_symbol) {
    if (api_symbol.starts_with("__")) api_symbol.remove_prefix(2);
    return std::string(api_symbol.substr(0, api_symbol.find('_'))) + (api_symbol.ends_with("_64") ? "_64" : "");
}

std::string place_of(const Frame& frame) {
    if (!frame.file.empty()) return frame.line > 0 ? fmt::format("{}:{}", frame.file, frame.line) : frame.file;
    if (frame.function.empty())
        return std::string(file_name(frame.binary)) + (frame.offset.empty() ? "" : "+" + frame.offset);
    return fmt::format("{} in {}", frame.function, file_name(frame.binary));
}

std::string place_of(const Site& site) { return site.user ? place_of(*site.user) : "an unknown place"; }

std::string place_of(const DeviceCode& code) {
    if (!code.place) return "";
    if (code.place->file.empty()) return fmt::format("{}+{:#x}", code.place->function, code.offset.value_or(0));
    return place_of(*code.place) + (code.place->function.empty() ? "" : " in " + code.place->function);
}

void keep_only_users_line(Site& site) {
    site.library.reset();
    site.forward.reset();
    site.layer = {};
    site.fused.clear();
    site.callers.clear();
    if (site.user) site.user->column = site.user->end_column = 0;
}

bool is_interpreter(const Frame& frame) {
    return file_name(frame.binary).starts_with("libpython") || file_name(frame.binary).starts_with("python");
}

bool only_passes_call_on(const Frame& frame) {
    static const RE2 native(
        R"(^(c10::(impl::|Dispatcher::|KernelFunction::|BoxedKernel::|callUnboxed|detail::)|at::_ops::\w+::redispatch$|)"
        R"(at::(\w+::)?wrapper_|torch::(autograd::VariableType|ADInplaceOrView)::|pybind11::|std::_Function_handler|)"
        R"(torch::autograd::TypeError_to_NotImplemented_|__libc_start|_start$))",
        RE2::Latin1);
    static const RE2 python(R"(torch/(nn/modules/module|utils/_contextlib|amp/autocast_mode|_ops|_compile)\.py$)",
                            RE2::Latin1);
    if (frame.binary.empty())
        return RE2::PartialMatch(frame.file, python) && contains_any(frame.function, {"call", "decorate_", "inner"});
    return is_interpreter(frame) || RE2::PartialMatch(frame.function, native);
}

}  // namespace cudiag
