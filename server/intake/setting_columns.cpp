#include "server/intake/setting_columns.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/wire/request.hpp"

namespace promptherd {
namespace {

// An engine would take more, and make nonsense of it.
std::optional<double> highest_sensible(std::string_view name) {
  if (name == "temperature") return 2;
  if (name == "top_p") return 1;
  return name == "guidance" ? std::optional(50.0) : std::nullopt;
}

void refuse_nonsense(const std::string& name, const Json& value, const ParamSpec& spec) {
  if (spec.type != ParamType::number && spec.type != ParamType::integer) return;
  const auto highest = highest_sensible(name);
  if (value.is_number() && (!highest || (value >= 0 && value <= *highest))) return;
  refuse_field(name,
               "the column '{0}' sets that parameter, and {1} is no sensible value{2}. If the column is data, <<@pass "
               "keep {0}>>. "
               "If you mean it, give it with <<@params>>, or under a JSON row's key 'params'.",
               name, describe_json(value), highest ? fmt::format(" (0 to {} is)", *highest) : "");
}

// A user's own engine may know other values than ours does.
void doubt_param(const std::string& name, const Json& value, Reading& reading) try {
  if (is_listed("param", reading.noticed)) return;
  const Declaration& text = Declaration::of_builtin(Task::generate);
  (text.find(name) != nullptr ? text : Declaration::of_builtin(Task::image))
      .check(Json::object({{name, value}}), ParamScope::prompt);
} catch (const Error& error) {
  reading.notice("param", fmt::format("for a built-in engine, {} Your own gets it as it is.", error.marked()));
}

}  // namespace

void check_setting_cell(const std::string& name, const Json& value, const Declaration& engine,
                        const ReadOptions& options, Reading& reading) {
  // A recipe's variables are meant as settings.
  if (reading.format != "recipe") {
    refuse_nonsense(name, value, *engine.find(name));
    SettingColumn& column = reading.setting_columns[name];
    ++column.rows;
    const Json* set = find_member(options.campaign_params, name);
    column.overrides = column.overrides || (set != nullptr && !wire::is_same_value(*set, value));
  }
  if (!engine.task) doubt_param(name, value, reading);
}

void review_setting_columns(Reading& reading) {
  std::vector<std::string> names;
  for (const auto& [name, column] : reading.setting_columns) {
    names.push_back(name);
    if (!column.overrides || column.rows < reading.records) continue;
    refuse_field(name,
                 "{0}: the column '{1}' overrides the {1} of <<@params>> in every row. If the column is data, <<@pass "
                 "keep {1}>>. "
                 "Otherwise leave {1} out of <<@params>>.",
                 reading.name, name);
  }
  if (names.empty()) return;
  reading.notices.push_back(
      marked("{}: {} {} each prompt's own {}. To keep a column as data, <<@pass keep {}>>.", reading.name,
             names.size() == 1 ? "the column " + list_names(names) : "the columns " + list_names(names),
             names.size() == 1 ? "sets" : "set", names.size() == 1 ? "parameter" : "parameters", names.front()));
}

}  // namespace promptherd
