// Notes the operators that the program calls itself, and every one at which a GPU would keep the host waiting.
#include <algorithm>

#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>

#include "tests/stand_ins/cuda/settings.hpp"

namespace stand_in {
namespace {

thread_local int depth = 0;

bool waits(const at::RecordFunction& call) {
  const std::string_view name = call.name();
  if (name != "aten::to") return name == "aten::item" || name == "aten::nonzero" || name == "aten::is_nonzero";
  const auto inputs = call.inputs();
  const c10::IValue& non_blocking = inputs[inputs.size() - 3];
  return std::ranges::any_of(inputs, &c10::IValue::isDevice) && !non_blocking.toBool();
}

std::unique_ptr<at::ObserverContext> enter(const at::RecordFunction& call) {
  if (depth++ == 0) note(waits(call) ? "wait" : "operator", call.name());
  return nullptr;
}

void leave(const at::RecordFunction&, at::ObserverContext*) { --depth; }

[[gnu::constructor]] void start_tracing() {
  if (!settings().trace.empty()) at::addGlobalCallback(at::RecordFunctionCallback(enter, leave).needsInputs(true));
}

}  // namespace
}  // namespace stand_in
