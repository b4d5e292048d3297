// The part of Hopper's attention that is traced. A native kernel is given one function, so this one does many
// jobs; each call names its job with a constant, and the compiler drops the others.

#include "ir/passes.h"
#include "kernels/attention/attention_kernels.h"
#include "kernels/attention/hopper_attention.h"

namespace raddle::kernels {

ir::Kernel trace_hopper_attention_jobs(const Problem& problem, int rows, int box_keys) {
  const AttentionGeometry& geometry = attention_of(problem);
  Builder builder("attention_job");
  FusedCode code(builder, problem);
  const AttentionCode in(code, false, can_scale_late(problem));
  const std::array<Value, 3> counts = code.next_arguments<3>();
  const Array answers = code.next_array(int32);
  const Value job = builder.input({int32});
  std::array<Value, 5> given;
  for (Value& value : given) value = cast(builder.input({int32}), problem.index_dtype);
  const Value values = builder.input({float32, static_cast<std::uint16_t>(problem.lanes)});

  const auto define = [&](HopperAttentionJob name, FunctionRef<std::vector<Value>()> body) {
    builder.when(job == int{name}, [&] {
      int place = 0;
      for (const Value answer : body())
        answers.store(place++, answer.dtype() == float32 ? bitcast(answer, int32) : cast(answer, int32));
    });
  };
  const auto result_sequence = [&] {
    return AttentionCode::Sequence{
        .batch = given[0], .first_query = given[3], .queries = {}, .first_key = {}, .keys = {}};
  };

  define(locate_job, [&] {
    const AttentionCode::Tile tile = in.locate_tile(given[0], counts, rows, 1, 1);
    const AttentionCode::Sequence& sequence = tile.sequence;
    const Value first = geometry.page_size > 0 ? tile.turns.first / box_keys * box_keys : tile.turns.first;
    return std::vector{sequence.batch,
                       tile.first_head,
                       tile.key_head,
                       tile.first_query + tile.first_row,
                       tile.first_query + tile.rows,
                       sequence.first_query,
                       sequence.first_key,
                       sequence.keys,
                       sequence.keys - sequence.queries,
                       tile.list ? tile.list : code.index(0),
                       first,
                       select(tile.turns.first < tile.turns.stop, tile.turns.stop, 0)};
  });
  define(window_job, [&] {
    const AttentionCode::Range window = in.window(in.sequence(given[0]), given[1]);
    return std::vector{window.first, window.stop};
  });
  define(key_job, [&] {
    return std::vector{in.key_at(geometry.is_sparse() ? given[0] : Value(), given[1], given[2])};
  });
  define(page_job, [&] {
    if (geometry.page_size == 0) return std::vector{given[0]};
    return std::vector{in.page_of(given[0], select(given[1] < given[2], given[1], 0))};
  });
  define(sink_job, [&] { return std::vector{in.first_peak(given[0], code.index(0))}; });
  define(rescore_job, [&] {
    const Variable is_bad(builder.constant(false, bool_));
    const ScoreCode::Known known = in.scores.for_queries(given[0], given[1], given[2], given[2] + given[3]);
    const Value score = in.rescored(extract(values, 0), known, given[4], is_bad);
    return std::vector{in.masked(score, given[0], given[1], given[2], minimum(given[4], in.keys - 1)),
                       is_bad.get()};
  });
  define(weight_job, [&] {
    const Value row = in.result_row(result_sequence(), given[1], given[2]);
    in.store_log_sum_exp(row, extract(values, 0), extract(values, 1));
    return std::vector<Value>();
  });
  define(finish_job, [&] {
    in.finish(result_sequence(), given[1], given[2], given[4], values);
    return std::vector<Value>();
  });
  define(report_job, [&] {
    report_bad_indices(code, program_of(problem), Variable(given[0] != 0));
    return std::vector<Value>();
  });
  return ir::finalize(builder.take());
}

}  // namespace raddle::kernels
