#include "server/service/session/rule_trace.h"

#include <cmath>

#include "server/service/spec/fields.h"

namespace fpd::service {

int64_t UpdateRuleTrace(const v1::Decision& decision, RuleTrace& trace) {
  constexpr int kMaxSampleCount = 64;
  const int sample_count = trace.size();
  if (sample_count >= 2) {
    const int64_t last_step = trace[sample_count - 1].step();
    const int64_t due_step = last_step + (last_step - trace[0].step()) / (sample_count - 1);
    if (decision.step() < due_step) return due_step;
  }
  if (sample_count == kMaxSampleCount) {
    for (int i = 1; i < sample_count / 2; ++i) trace.SwapElements(i, 2 * i);
    trace.DeleteSubrange(sample_count / 2, sample_count / 2);
  }
  v1::RuleSample* sample = trace.Add();
  sample->set_step(decision.step());
  sample->set_gain_size(ViewAsVector(decision.gain().values()).norm());
  const int action_count = decision.action_size();
  for (int i = 0; i < action_count; ++i) {
    sample->add_action_std(std::sqrt(decision.covariance().values(i * action_count + i)));
  }
  return decision.step();
}

}  // namespace fpd::service
