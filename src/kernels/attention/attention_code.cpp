#include <numbers>

#include "core/arithmetic.h"
#include "core/numbers.h"
#include "kernels/attention/attention_kernels.h"
#include "kernels/attention/attention_tables.h"
#include "kernels/epilogue.h"

namespace raddle::kernels {

std::int64_t AttentionCode::workspace_row_length(const AttentionGeometry& geometry) {
  return round_up(geometry.value_size + 2, 8);
}

AttentionCode::AttentionCode(FusedCode& code, bool splits_keys, bool scales_late)
    : scores(code, program_of(code.problem())),
      code_(code),
      geometry_(attention_of(code.problem())),
      scales_late_(scales_late),
      row_length_(workspace_row_length(geometry_)) {
  const DType wide = accumulator_of(geometry_.dtype);
  for (Value* size : {&heads, &queries, &keys, &parts, &last_sequence_, &search_rounds_, &sequence_stride_,
                      &before_, &after_, &block_queries_, &heads_per_list_}) {
    *size = code.next_argument();
  }
  if (!splits_keys) parts = code.index(1);
  exponent_scale_ = code.next_argument(wide);
  if (!scales_late) exponent_scale_ = code.builder().constant(std::numbers::log2e, wide);
  scale_ = code.next_argument(wide);
  const auto read = [&](Operand& operand, int binding) {
    operand.strides = code.next_arguments<3>();
    if (binding >= 0) operand.array = operand_array(code, binding);
  };
  read(q, 0);
  read(k, 1);
  read(v, 2);
  read(lists_, geometry_.operands.lists);
  read(mask_, geometry_.operands.mask);
  mask_key_stride_ = code.next_argument();
  if (splits_keys) workspace = code.next_array(wide);
}

void AttentionCode::add_arguments(const Problem& problem, std::int64_t parts, const runtime::Block& workspace,
                                  Launcher& launcher) {
  const AttentionGeometry& at = attention_of(problem);
  const auto bits = [&](double value) {
    return static_cast<std::int64_t>(to_bits(value, accumulator_of(at.dtype)));
  };
  launcher.add(program_of(problem).scalars);
  launcher.add({at.heads, at.queries, at.keys, parts, at.batch, search_rounds(at.batch), at.sequence_stride,
                at.before.value_or(0), at.after.value_or(0), at.block_queries, at.heads / at.list_heads,
                bits(at.scale * std::numbers::log2e), bits(at.scale)});
  for (const auto& strides : {at.q_strides, at.k_strides, at.v_strides, at.list_strides})
    launcher.add(strides);
  launcher.add(at.mask_strides);
  if (workspace) launcher.add(workspace.binding());
}

Value AttentionCode::table_entry(Value batch, ir::Term column) const {
  const Array table = operand_array(code_, geometry_.operands.sequences);
  return cast(table.load(batch * sequence_stride_ + column), batch.dtype());
}

AttentionCode::Sequence AttentionCode::sequence(Value batch) const {
  Sequence found{batch, code_.index(0), queries, code_.index(0), keys};
  if (geometry_.operands.sequences < 0) return found;
  if (geometry_.is_ragged) {
    found.first_query = table_entry(batch, int{first_query_column});
    found.queries = table_entry(batch, int{queries_column});
  }
  if (geometry_.has_ragged_keys) found.first_key = table_entry(batch, int{first_key_column});
  found.keys = table_entry(batch, int{keys_column});
  return found;
}

Value AttentionCode::find_sequence(Value place, FunctionRef<Value(Value, Value)> start) const {
  return search_sequences(last_sequence_, search_rounds_, [&](Value batch) {
    return start(batch, table_entry(batch, int{first_query_column})) <= place;
  });
}

AttentionCode::Range AttentionCode::window(const Sequence& sequence, Value query) const {
  const Value position = sequence.position_of(query);
  return {geometry_.before ? maximum(position - before_, 0) : code_.index(0),
          geometry_.after ? minimum(position + after_ + 1, sequence.keys) : sequence.keys};
}

Value AttentionCode::is_in_window(const Sequence& sequence, Value query, Value key) const {
  const Range range = window(sequence, query);
  const Value is_before_stop = key < range.stop;
  return geometry_.before || geometry_.is_sparse() ? is_before_stop & (key >= range.first) : is_before_stop;
}

Value AttentionCode::list_of(const Sequence& sequence, Value head, Value query) const {
  if (!geometry_.is_sparse()) return {};
  return lists_.at(sequence.batch, head / heads_per_list_, query / block_queries_);
}

AttentionCode::Range AttentionCode::turns(const Sequence& sequence, Value list, Value first_query,
                                          Value last_query, Value part, int step) const {
  const Range all = list ? Range{code_.index(0), cast(lists_.array.load(list), list.dtype())}
                         : Range{window(sequence, first_query).first, window(sequence, last_query).stop};
  if (workspace.memory() < 0) return all;
  const Value length = (maximum(all.stop - all.first, 0) + parts * step - 1) / (parts * step) * step;
  const Value first = all.first + part * length;
  return {first, minimum(first + length, all.stop)};
}

Value AttentionCode::key_at(Value list, Value turn, Value stop) const {
  if (!list) return turn;
  const Value place = select(turn < stop, 1 + turn / geometry_.block_keys, 0);
  return cast(lists_.array.load(list + place), turn.dtype()) * geometry_.block_keys +
         turn % geometry_.block_keys;
}

Value AttentionCode::locate_key(const Operand& operand, const Sequence& sequence, Value key_head,
                                Value key) const {
  if (geometry_.page_size == 0) return operand.at(sequence.batch, key_head, sequence.first_key + key);
  return operand.at(page_of(sequence.batch, key), key_head, key % geometry_.page_size);
}

Value AttentionCode::page_of(Value batch, Value key) const {
  return maximum(table_entry(batch, key / geometry_.page_size + int{first_page_column}), 0);
}

AttentionCode::Tile AttentionCode::locate_tile(Value index, const std::array<Value, 3>& counts, int rows,
                                               int joined, int step) const {
  const auto [tiles, segment_tiles, segment_queries] = counts;
  Tile tile;
  // The last rows see the most keys, so they start first.
  Value place = tiles - 1 - index % tiles;
  tile.part = index / tiles % parts;
  const Value head_sets = heads / joined;
  tile.first_head = index / tiles / parts % head_sets * joined;
  tile.key_head = tile.first_head / (geometry_.heads / geometry_.key_heads);
  const auto first_tile = [&](Value batch, Value first) { return first * joined / rows + batch; };
  tile.sequence =
      sequence(geometry_.is_ragged ? find_sequence(place, first_tile) : index / tiles / parts / head_sets);
  tile.first_query = code_.index(0);
  tile.rows = tile.sequence.queries * joined;
  if (geometry_.is_ragged) place = place - first_tile(tile.sequence.batch, tile.sequence.first_query);
  if (geometry_.is_sparse()) {
    tile.first_query = place / segment_tiles * segment_queries;
    tile.rows = minimum(tile.sequence.queries - tile.first_query, segment_queries) * joined;
    place = place % segment_tiles;
  }
  tile.first_row = place * rows;
  tile.last_query = tile.first_query + (minimum(tile.first_row + rows, tile.rows) - 1) / joined;
  tile.list = list_of(tile.sequence, tile.first_head, tile.first_query);
  tile.turns = turns(tile.sequence, tile.list, tile.first_query + tile.first_row / joined, tile.last_query,
                     tile.part, step);
  tile.turns.stop = select(tile.first_row < tile.rows, tile.turns.stop, 0);
  return tile;
}

Value AttentionCode::rescored(Value product, const ScoreCode::Known& known, Value key,
                              const Variable& is_bad) const {
  const Scalar hidden = lowest_of(product.dtype());
  Value score = scales_late_ ? product : product * scale_;
  if (geometry_.scale <= 0) score = select(product == hidden, hidden, score);
  return scores.apply(known, key, score, is_bad);
}

Value AttentionCode::masked(Value score, Value batch, Value head, Value query, Value key) const {
  if (geometry_.mask == MaskKind::none) return score;
  const Scalar hidden = lowest_of(score.dtype());
  const Value entry = mask_.array.load(mask_.at(batch, head, query) + key * mask_key_stride_);
  if (geometry_.mask == MaskKind::keep) return select(entry, score, hidden);
  const Value bias = cast(entry, score.dtype());
  const Value is_hidden =
      program_of(code_.problem()).empty() ? bias == hidden : (bias == hidden) | (score == hidden);
  return select(is_hidden, hidden, score + bias);
}

Value AttentionCode::first_peak(Value head, Value part) const {
  const Value none = code_.builder().constant(lowest_of(scale_.dtype()), head.type().with(scale_.dtype()));
  if (geometry_.operands.sinks < 0) return none;
  const Value sink = operand_array(code_, geometry_.operands.sinks).load(head);
  return select(part == 0, scales_late_ ? sink / scale_ : sink, none);
}

Value AttentionCode::weight_of(Value score, Value peak) const {
  // Callers fill in scores near the largest float, which must not overflow.
  if (!scales_late_) return decay(score, peak);
  return exp2(fma(score, exponent_scale_, -(peak * exponent_scale_)));
}

Value AttentionCode::decay(Value earlier, Value peak) const {
  return exp2((earlier - peak) * exponent_scale_);
}

Value AttentionCode::result_row(const Sequence& sequence, Value head, Value query) const {
  if (geometry_.is_ragged) return (sequence.first_query + query) * heads + head;
  return (sequence.batch * heads + head) * queries + query;
}

Point AttentionCode::locate_result(Value row) const {
  const std::array<Axis, 3>& axes = code_.problem().axes;
  const Value inner = geometry_.is_ragged ? heads : queries;
  return code_.along(code_.along(code_.origin(), axes[0], row / inner), axes[1], row % inner);
}

void AttentionCode::finish(const Sequence& sequence, Value head, Value query, Value column,
                           Value values) const {
  if (geometry_.is_ragged) return finish_run(code_, sequence.first_query + query, head, column, values);
  finish_run(code_, sequence.batch * heads + head, query, column, values);
}

void AttentionCode::store_log_sum_exp(Value row, Value peak, Value total) const {
  if (geometry_.operands.log_sum_exp < 0) return;
  operand_array(code_, geometry_.operands.log_sum_exp)
      .store(row, (scales_late_ ? peak * scale_ : peak) + log(total));
}

void AttentionCode::store_weight(Value row, Value part, Value peak, Value total) const {
  if (workspace.memory() < 0) return store_log_sum_exp(row, peak, total);
  workspace.store(workspace_row(row, part) + geometry_.value_size, scales_late_ ? peak * scale_ : peak);
  workspace.store(workspace_row(row, part) + geometry_.value_size + 1, total);
}

}  // namespace raddle::kernels
