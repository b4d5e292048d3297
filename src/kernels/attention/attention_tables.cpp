#include "kernels/attention/attention_tables.h"

#include <bit>

#include "core/arithmetic.h"
#include "core/numbers.h"

namespace raddle::kernels {
namespace {

using runtime::Capabilities;

/// An entry of any integer dtype. One that int32 cannot hold is still out of every range.
Value read_integer(const FusedCode& code, int operand, Value index) {
  Value value = operand_array(code, operand).load(index);
  if (size_of(value.dtype()) == 8 || value.dtype() == uint32) value = minimum(value, highest_of(int32));
  if (value.dtype() == int64) value = maximum(value, -1);
  return cast(cast(value, int32), index.dtype());
}

/// One thread for each task, which makes part of an int32 result.
class TableRoutine : public SingleKernelRoutine {
 public:
  ir::Kernel trace(const Problem& problem, const Capabilities& capabilities) const final {
    const lang::TeamShape shape{.teams = capabilities.is_gpu() ? gpu_tasks : 1};
    Builder builder(std::string(traits().name), shape.threads());
    FusedCode code(builder, problem);
    lang::Team team(builder, capabilities.subgroup_size, shape, problem.index_dtype);
    const auto tasks = code.next_arguments<2>();
    team.for_each_task(tasks[0], tasks[1], [&](Value task) { team.once([&] { trace_task(code, task); }); });
    return builder.take();
  }

  std::int64_t prepare_launch(const Problem& /*problem*/, Launcher& launcher) const final {
    const std::int64_t per_group = launcher.backend().capabilities().is_gpu() ? gpu_tasks : cpu_tasks;
    launcher.add({tasks_, per_group});
    add_arguments(launcher);
    return ceil_div(tasks_, per_group);
  }

 protected:
  TableRoutine(std::string_view name, std::int64_t tasks, std::optional<std::int64_t> checked_extent)
      : SingleKernelRoutine({.name = name, .checked_extent = checked_extent}), tasks_(tasks) {}

  virtual void trace_task(FusedCode& code, Value task) const = 0;
  virtual void add_arguments(Launcher& launcher) const = 0;

 private:
  static constexpr int gpu_tasks = 64;
  static constexpr int cpu_tasks = 4096;

  std::int64_t tasks_;
};

class SequenceTable final : public TableRoutine {
 public:
  explicit SequenceTable(const SequenceSources& from)
      : TableRoutine("sequence_table", from.rows() * from.columns(),
                     from.page_table >= 0 ? from.pages : from.keys),
        from_(from) {}

  void write_key(const Problem& /*problem*/, const Capabilities& /*capabilities*/,
                 KeyWriter& key) const override {
    key.fields(from_.query_offsets, from_.key_offsets, from_.key_lengths, from_.page_table);
    key.reach(std::max(from_.queries, from_.keys));
  }

 private:
  void add_arguments(Launcher& launcher) const override {
    launcher.add({from_.columns(), from_.batch, from_.queries, from_.keys, from_.page_size, from_.pages});
  }

  void trace_task(FusedCode& code, Value task) const override {
    const auto [columns, batch, all_queries, all_keys, page_size, pages] = code.next_arguments<6>();
    const Value sequence = task / columns;
    const Value column = task % columns;
    const Value is_real = sequence < batch;
    const Value own = minimum(sequence, batch - 1);
    // A bad run is left empty.
    const auto check_run = [&](Value& first, Value& count, Value stop, Value limit, Value is_bad) {
      is_bad = is_bad | (first < 0) | (stop < first) | (stop > limit);
      report_bad_index(code, is_bad);
      count = select(is_bad, 0, stop - first);
      first = select(is_bad, 0, first);
    };
    const Value never = code.builder().constant(false, bool_);

    Value first_query = code.index(0);
    Value queries = all_queries;
    if (from_.query_offsets >= 0) {
      first_query = read_integer(code, from_.query_offsets, sequence);
      const Value stop = select(is_real, read_integer(code, from_.query_offsets, own + 1), all_queries);
      check_run(first_query, queries, stop, all_queries, (sequence == 0) & (first_query != 0));
    }
    Value first_key = code.index(0);
    Value keys = all_keys;
    if (from_.key_offsets >= 0) {
      first_key = read_integer(code, from_.key_offsets, own);
      check_run(first_key, keys, read_integer(code, from_.key_offsets, own + 1), all_keys, never);
    }
    if (from_.key_lengths >= 0) {
      Value start = code.index(0);
      check_run(start, keys, read_integer(code, from_.key_lengths, own), keys, never);
    }
    keys = select(is_real, keys, 0);

    Value entry = keys;
    if (from_.page_table >= 0) {
      const Value place = column - int{first_page_column};
      const Value is_used = (place >= 0) & (place * page_size < keys);
      const Value page =
          read_integer(code, from_.page_table, own * (columns - int{first_page_column}) + maximum(place, 0));
      const Value is_inside = (page >= 0) & (page < pages);
      report_bad_index(code, is_used & ~is_inside);
      entry = select(place < 0, keys, select(is_used & is_inside, page, -1));
    }
    entry = select(column == int{first_query_column}, first_query, entry);
    entry = select(column == int{queries_column}, queries, entry);
    entry = select(column == int{first_key_column}, first_key, entry);
    result_array(code).store(task, cast(entry, int32));
  }

  SequenceSources from_;
};

class BlockLists final : public TableRoutine {
 public:
  BlockLists(const AttentionGeometry& geometry, std::int64_t rows)
      : TableRoutine("block_lists", rows, {}), geometry_(geometry) {}

  void write_key(const Problem& /*problem*/, const Capabilities& /*capabilities*/,
                 KeyWriter& key) const override {
    key.reach(4 * (geometry_.queries + geometry_.keys));
  }

 private:
  void add_arguments(Launcher& launcher) const override {
    const AttentionGeometry& at = geometry_;
    const std::int64_t all = at.queries + at.keys;
    const auto reach = [&](std::optional<std::int64_t> side) {
      return at.operands.sequences < 0 ? side.value_or(all) : all;
    };
    const std::int64_t shift = at.keys - at.queries;
    launcher.add({ceil_div(at.queries, at.block_queries), ceil_div(at.keys, at.block_keys), at.block_queries,
                  at.block_keys, shift - reach(at.before), shift + reach(at.after) + at.block_queries});
  }

  void trace_task(FusedCode& code, Value row) const override {
    const auto sizes = code.next_arguments<6>();
    const Value key_blocks = sizes[1];
    const Value block_keys = sizes[3];
    const Value first_query = row % sizes[0] * sizes[2];
    const Value first_key = first_query + sizes[4];
    const Value stop_key = first_query + sizes[5];
    const Array lists = result_array(code);
    const Value list = row * (key_blocks + 1);
    const Variable count(code.index(0));
    code.builder().loop(0, key_blocks, 1, [&](Value block) {
      const Value is_in_window = (block * block_keys < stop_key) & ((block + 1) * block_keys > first_key);
      const Value is_kept = operand_array(code, 0).load(row * key_blocks + minimum(block, key_blocks - 1));
      code.builder().when(is_kept & is_in_window, [&] {
        count.set(count.get() + 1);
        lists.store(list + count.get(), cast(block, int32));
      });
    });
    lists.store(list, cast(count.get() * block_keys, int32));
  }

  AttentionGeometry geometry_;
};

class KeyLists final : public TableRoutine {
 public:
  KeyLists(std::int64_t rows, std::int64_t count, std::int64_t keys)
      : TableRoutine("key_lists", rows * (count + 1), keys), count_(count), keys_(keys) {}

  void write_key(const Problem& /*problem*/, const Capabilities& /*capabilities*/,
                 KeyWriter& key) const override {
    key.reach(keys_);
  }

 private:
  void add_arguments(Launcher& launcher) const override { launcher.add({count_, keys_}); }

  void trace_task(FusedCode& code, Value task) const override {
    const auto [count, keys] = code.next_arguments<2>();
    const Value column = task % (count + 1);
    const Value key = read_integer(code, 0, task / (count + 1) * count + maximum(column - 1, 0));
    report_bad_index(code, key >= keys);
    result_array(code).store(task, cast(select(column == 0, count, select(key < keys, key, -1)), int32));
  }

  std::int64_t count_;
  std::int64_t keys_;
};

}  // namespace

std::shared_ptr<const Routine> sequence_table(const SequenceSources& sources) {
  return std::make_shared<SequenceTable>(sources);
}

std::shared_ptr<const Routine> block_lists(const AttentionGeometry& geometry, std::int64_t rows) {
  return std::make_shared<BlockLists>(geometry, rows);
}

std::shared_ptr<const Routine> key_lists(std::int64_t rows, std::int64_t count, std::int64_t keys) {
  return std::make_shared<KeyLists>(rows, count, keys);
}

Value search_sequences(Value last, Value rounds, FunctionRef<Value(Value)> has_started) {
  Builder& builder = last.builder();
  const Variable found(builder.constant(0, last.dtype()));
  builder.loop(0, rounds, 1, [&](Value round) {
    const Value next = minimum(found.get() + (1 << maximum(rounds - 1 - round, 0)), last);
    found.set(select(has_started(next), next, found.get()));
  });
  return found.get();
}

std::int64_t search_rounds(std::int64_t last) {
  return static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(last)));
}

}  // namespace raddle::kernels
