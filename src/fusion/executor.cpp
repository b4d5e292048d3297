#include "fusion/executor.h"

#include <algorithm>

#include "core/fail.h"
#include "fusion/queue.h"
#include "fusion/recorder.h"

namespace raddle::fusion {
namespace {

using kernels::Step;
using kernels::StepKind;

/// The planner splits what it can, which leaves a single operation on several huge allocations.
void require_bindings(const Group& group, const runtime::Backend& backend) {
  const runtime::Capabilities& capabilities = backend.capabilities();
  if (group.device_bindings <= capabilities.max_bindings) return;
  fail<MemoryError>(
      "its tensors' buffers take {} bindings of at most {} bytes, but {} has {}. Use smaller tensors; a view "
      "counts as its whole base.",
      group.device_bindings, capabilities.max_binding_bytes, backend.name(), capabilities.max_bindings);
}

/// What a caller would call the group: its product or its reduction, if it has one.
const char* chief_operation(const Group& group) {
  for (const Slot& slot : group.slots) {
    if (slot.role == Slot::Role::computed && (slot.node->is_anchor() || slot.node->kind == Kind::reduce))
      return slot.node->operation;
  }
  return group.root->operation;
}

}  // namespace

Executor::Executor(Queue& queue)
    : queue_(queue),
      dispatcher_(queue.backend(), queue.stream(), queue.allocator()),
      fault_words_(queue.backend()) {}

Recorder* Executor::recorder_of(const Node& node) const {
  return recorder != nullptr && recorder->has_made(node) ? recorder : nullptr;
}

void Executor::run(const Group& group, std::span<NodeRef> pending, tune::Dispatcher::LookAhead look_ahead,
                   Pacer* pacer) {
  if (group.root->kind == Kind::storage) return provide_storage(group, pending);
  lowered_.lower(group, queue_.backend().capabilities());
  std::optional<KernelWork> work;
  if (is_observed() || recorder != nullptr) work = work_of(group, lowered_);
  const char* const operation = chief_operation(group);
  // From here on, an input that only `lowered_` refers to is dead, and its memory is free to take.
  retire(group, pending);

  Faults failure;
  const auto note_if_failed = [&](const NodeRef& input) {
    if (input && input->binding.memory == nullptr) failure = input->faults;
  };
  for (const Lowering::Source& source : lowered_.sources) note_if_failed(source.node);
  for (const Lowering::Output& output : lowered_.outputs) note_if_failed(output.base);
  try {
    if (!failure) {
      require_bindings(group, queue_.backend());
      bind_inputs();
      for (std::size_t i = 0; i < lowered_.outputs.size(); ++i) bind_output(i);
      const kernels::Variant& variant = dispatcher_.choose(lowered_.problem, operation, look_ahead);
      launch(variant, work ? &*work : nullptr, pacer);
      if (Recorder* own = recorder_of(*group.root)) own->note_group(lowered_, variant, *work);
      finish_checks();
      pass_faults_on();
    }
  } catch (const std::exception&) {
    failure = current_failure(group.root->operation);
  }

  for (const Lowering::Output& output : lowered_.outputs) {
    if (failure) {
      if (Recorder* own = recorder_of(*output.node)) own->note_failure();
      output.node->faults = failure;
      output.node->block = {};
      output.node->binding = {};
    }
    output.node->ready.store(true, std::memory_order_release);
  }
  checks_.clear();
  lowered_.sources.clear();
  lowered_.outputs.clear();
}

void Executor::launch(const kernels::Variant& variant, const KernelWork* work, Pacer* pacer) {
  if (pacer != nullptr) pacer->start();
  if (work != nullptr) {
    queue_.clock().launch(*work, variant, lowered_.problem, dispatcher_.launcher());
  } else {
    variant.launch(lowered_.problem, dispatcher_.launcher());
  }
  if (pacer != nullptr) pacer->stop();
}

void Executor::retire(const Group& group, std::span<NodeRef> pending) {
  int first = group.root_position;
  for (const Slot& slot : group.slots) {
    if (slot.role == Slot::Role::computed) first = std::min(first, slot.node->position);
  }
  for (const Slot& slot : group.slots) {
    if (!slot.is_stored) continue;
    for (Input& input : slot.node->inputs) input.node = {};
    pending[slot.node->position] = {};
  }
  // Backward, since each node that goes may have been the last reader of an earlier one.
  for (int position = group.root_position; position >= first; --position) {
    if (pending[position] && pending[position]->is_sole_reference()) pending[position] = {};
  }
}

void Executor::provide_storage(const Group& group, std::span<NodeRef> pending) {
  const NodeRef node(group.root);
  const Inputs inputs = node->inputs;
  retire(group, pending);
  try {
    if (inputs.size() == 0) {
      node->block = queue_.allocator().allocate(node->bytes());
      node->binding = node->block.binding();
    } else {
      const Node& writer = *inputs[inputs.size() - 1].node;
      node->faults = writer.faults;
      if (node->viewed) {
        node->binding = writer.binding;
      } else if (writer.binding.memory != nullptr) {
        take_memory(*inputs[0].node, *node);
      }
    }
    if (Recorder* own = recorder_of(*node); own != nullptr && node->binding.memory != nullptr)
      inputs.size() == 0 ? own->note_allocation(*node) : own->note_shared_memory(*inputs[0].node, *node);
  } catch (const std::exception&) {
    node->faults = current_failure(node->operation);
  }
  node->ready.store(true, std::memory_order_release);
}

void Executor::bind_inputs() {
  kernels::Problem& problem = lowered_.problem;
  problem.bindings.clear();
  for (const Lowering::Source& source : lowered_.sources) {
    problem.bindings.push_back(source.node ? source.node->binding_at(source.offset) : runtime::Binding());
  }
  for (int i = 0; i < std::ssize(problem.steps); ++i) {
    const Step& step = problem.steps[i];
    if (step.fault < 0) continue;
    const Lowering::Source& check = lowered_.sources[step.fault];
    auto [fault, word] = fault_words_.open(check.operation, check.extent);
    problem.bindings[step.fault] = word;
    checks_.emplace_back(i, std::move(fault));
  }
}

Node* Executor::find_donor(std::size_t index) const {
  const kernels::Problem& problem = lowered_.problem;
  const Lowering::Output& output = lowered_.outputs[index];
  const Strides& strides = problem.accesses[problem.stores[index].access].strides;
  // Spare threads read elements that are not theirs, which must not look like bad indices.
  if (!checks_.empty() || output.node->count != element_count(problem.extents)) return nullptr;
  for (const Step& step : problem.steps) {
    if (step.kind != StepKind::load) continue;
    const kernels::Access& access = problem.accesses[step.access];
    const Lowering::Source& source = lowered_.sources[access.binding];
    Node& input = *source.node;
    if (input.is_sole_reference() && input.block && !input.is_external && !input.is_shared &&
        input.count == output.node->count && input.bytes() == output.node->bytes() &&
        access.strides == strides && source.offset == output.offset) {
      if (Recorder* own = recorder_of(*output.node); own == nullptr || own->may_donate(input, *output.node))
        return &input;
    }
  }
  return nullptr;
}

void Executor::take_memory(Node& from, Node& to) {
  if (from.is_shared) {
    queue_.wait_for(*from.queue);
    for (const std::shared_ptr<Queue>& reader : std::exchange(from.readers, {})) queue_.wait_for(*reader);
    queue_.allocator().adopt(from.block);
  }
  to.block = std::exchange(from.block, {});
  to.binding = from.binding;
}

void Executor::bind_output(std::size_t index) {
  const Lowering::Output& output = lowered_.outputs[index];
  Node& node = *output.node;
  Node* base = output.base.get();
  Node* donor = base == nullptr ? find_donor(index) : nullptr;
  if (base != nullptr && base->is_sole_reference() && base->block && !base->is_external) donor = base;

  if (node.writes_through) {
    node.binding = base->binding;
  } else if (donor != nullptr) {
    take_memory(*donor, node);
  } else {
    node.block = queue_.allocator().allocate(node.bytes());
    node.binding = node.block.binding();
    if (base != nullptr) queue_.stream().copy(node.binding, base->binding, node.bytes());
  }
  kernels::Problem& problem = lowered_.problem;
  problem.bindings[problem.accesses[problem.stores[index].access].binding] = node.binding_at(output.offset);
}

void Executor::finish_checks() {
  if (checks_.empty()) return;
  const std::shared_ptr<runtime::Marker> marker = queue_.is_host() ? nullptr : queue_.stream().record(false);
  for (const auto& [step, fault] : checks_) fault->launched(marker);
  fault_words_.settle(false);
}

void Executor::pass_faults_on() {
  const kernels::Problem& problem = lowered_.problem;
  const auto has_faults = [](const Lowering::Source& source) { return source.node && source.node->faults; };
  const bool any =
      !checks_.empty() || std::any_of(lowered_.sources.begin(), lowered_.sources.end(), has_faults);
  step_faults_.resize(problem.steps.size());
  // Step by step, so that an output does not inherit the faults of another that it merely shares a kernel
  // with.
  auto check = checks_.begin();
  for (int i = 0; any && i < std::ssize(problem.steps); ++i) {
    const Step& step = problem.steps[i];
    Faults& faults = step_faults_[i];
    const auto inherit = [&](int binding) { faults = merge(faults, lowered_.sources[binding].node->faults); };
    for (const int argument : step.arguments) {
      if (argument >= 0) faults = merge(faults, step_faults_[argument]);
    }
    if (step.kind == StepKind::load || step.kind == StepKind::gather)
      inherit(problem.accesses[step.access].binding);
    if (step.fault >= 0) faults = merge(faults, faults_of((check++)->second));
    for (int binding = 0; step.kind == StepKind::anchor && binding < std::ssize(problem.operand_dtypes);
         ++binding)
      inherit(binding);
  }
  for (std::size_t i = 0; i < lowered_.outputs.size(); ++i) {
    const Lowering::Output& output = lowered_.outputs[i];
    output.node->faults =
        merge(step_faults_[problem.stores[i].step], output.base ? output.base->faults : nullptr);
  }
  step_faults_.clear();
}

}  // namespace raddle::fusion
