#include "analysis.h"

#include <map>
#include <stdexcept>

namespace mica {
namespace {

// A function, because registrations in other files may run before this file's variables are made.
std::map<std::string, AnalysisFactory>& factories() {
    static std::map<std::string, AnalysisFactory> by_name;
    return by_name;
}

}  // namespace

void register_analysis(const std::string& name, AnalysisFactory factory) { factories().emplace(name, factory); }

AnalysisFactory find_analysis(const std::string& name) {
    const auto found = factories().find(name);
    if (found == factories().end()) throw std::invalid_argument("there is no analysis named " + name);
    return found->second;
}

std::vector<std::string> analysis_names() {
    std::vector<std::string> names;
    for (const auto& [name, factory] : factories()) names.push_back(name);
    return names;
}

}  // namespace mica
