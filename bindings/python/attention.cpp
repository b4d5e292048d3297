#include "raddle/attention.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"

namespace raddle::python {
namespace {

using Side = std::optional<std::int64_t>;
using BlockSizeLike = std::variant<std::int64_t, std::pair<std::int64_t, std::int64_t>>;
using Partial = std::pair<Tensor, Tensor>;

nn::BlockSize to_block_size(const BlockSizeLike& size) {
  if (const auto* both = std::get_if<std::int64_t>(&size)) return {*both, *both};
  return {std::get<1>(size).first, std::get<1>(size).second};
}

Tensor or_undefined(const OptionalTensor& x) { return x.value_or(Tensor()); }

using ScoreCallable = nb::typed<nb::callable, Tensor(Tensor, Tensor, Tensor, Tensor, Tensor)>;
using MaskCallable = nb::typed<nb::callable, Tensor(Tensor, Tensor, Tensor, Tensor)>;

/// It may be made and called without the GIL, as long as `callable` lives.
template <typename Function>
Function calling(const nb::callable& callable) {
  return [&callable](const auto&... arguments) {
    const nb::gil_scoped_acquire gil;
    const nb::object result = callable(arguments...);
    const TensorObject* tensor = tensor_object(result);
    if (tensor == nullptr)
      throw TypeError("attention: a score or mask function must give a Tensor, not " + class_name(result) +
                      ".");
    return tensor->read();
  };
}

/// Binds `function`, whose last parameter is `AttentionOptions`, with a keyword for each of them.
template <typename... Leading, typename Function, typename... Names>
void def_with_options(nb::module_& module, const char* name, Function function, const char* doc,
                      Names... names) {
  module.def(
      name,
      [function](const Leading&... leading, const OptionalTensor& mask, bool causal,
                 std::optional<double> scale, const OptionalTensor& bias,
                 const std::optional<std::pair<Side, Side>>& window, std::int64_t dilation,
                 std::optional<double> soft_cap, const OptionalTensor& sinks,
                 const std::optional<ScoreCallable>& score_function,
                 const std::optional<MaskCallable>& mask_function, const OptionalTensor& key_lengths,
                 const OptionalTensor& query_offsets, const OptionalTensor& key_offsets,
                 const OptionalTensor& page_table, const OptionalTensor& block_mask,
                 const BlockSizeLike& block_size, const OptionalTensor& key_indices) {
        return function(
            leading...,
            nn::AttentionOptions{
                .mask = or_undefined(mask),
                .causal = causal,
                .scale = scale,
                .bias = or_undefined(bias),
                .window = window ? nn::Window{window->first, window->second} : nn::Window{},
                .dilation = dilation,
                .soft_cap = soft_cap,
                .sinks = or_undefined(sinks),
                .score_function = score_function ? calling<nn::ScoreFunction>(*score_function) : nullptr,
                .mask_function = mask_function ? calling<nn::MaskFunction>(*mask_function) : nullptr,
                .key_lengths = or_undefined(key_lengths),
                .query_offsets = or_undefined(query_offsets),
                .key_offsets = or_undefined(key_offsets),
                .page_table = or_undefined(page_table),
                .block_mask = or_undefined(block_mask),
                .block_size = to_block_size(block_size),
                .key_indices = or_undefined(key_indices)});
      },
      names..., nb::kw_only(), "mask"_a = nb::none(), "causal"_a = false, "scale"_a = nb::none(),
      "bias"_a = nb::none(), "window"_a = nb::none(), "dilation"_a = 1, "soft_cap"_a = nb::none(),
      "sinks"_a = nb::none(), "score_function"_a = nb::none(), "mask_function"_a = nb::none(),
      "key_lengths"_a = nb::none(), "query_offsets"_a = nb::none(), "key_offsets"_a = nb::none(),
      "page_table"_a = nb::none(), "block_mask"_a = nb::none(), "block_size"_a = nn::BlockSize{}.keys,
      "key_indices"_a = nb::none(), without_gil, doc);
}

constexpr const char* attention_doc = R"(`softmax(q @ k.mT * scale) @ v` on `[batch, heads, length, size]`.

`k` and `v` may have fewer heads. A query's position aligns the last query with the last key. A row with every
key masked is 0.

- `mask`: a true entry keeps, and a float one is added to the score. `bias` is a float mask beside a bool one.
- `causal`, `window=(before, after)`: hide the keys after the position, or further from it. `None` is no limit.
- `dilation`: keeps only every so many keys from the position, which are what the window counts.
- `soft_cap`: makes each score `soft_cap * tanh(score / soft_cap)`.
- `sinks`: for each head, one more score that takes weight and has no value.
- `score_function(score, batch, head, query, key)`, `mask_function(batch, head, query, key)`: give a new score,
  and whether to keep it. They are called once, on 0-d tensors with no values, and may use elementwise
  operations and index other tensors.
- `key_lengths`: the keys that each sequence has.
- `query_offsets`, `key_offsets`: where each sequence starts in `q`, or in `k` and `v`, which are then
  `[tokens, heads, size]`.
- `page_table`: each sequence's pages in `k` and `v`, which are then `[pages, heads, page_size, size]`.
- `block_mask`, `block_size`: the blocks of scores that are computed at all.
- `key_indices`: the keys that each query sees. A negative entry stands for none.)";

}  // namespace

void bind_attention(nb::module_& module) {
  def_with_options<Tensor, Tensor, Tensor>(
      module, "attention",
      nb::overload_cast<const Tensor&, const Tensor&, const Tensor&, const nn::AttentionOptions&>(
          &nn::attention),
      attention_doc, "q"_a, "k"_a, "v"_a);
  def_with_options<Tensor, Guarded<nn::KeyValueCache>*>(
      module, "attention",
      [](const Tensor& q, Guarded<nn::KeyValueCache>* cache, const nn::AttentionOptions& options) {
        Tensor result;
        const nb::gil_scoped_acquire gil;
        cache->update([&](const nn::KeyValueCache& own) { result = nn::attention(q, own, options); });
        return result;
      },
      "The same over the keys and values that `cache` holds.", "q"_a, "cache"_a);
  def_with_options<Tensor, Tensor, Tensor>(
      module, "partial_attention",
      [](const Tensor& q, const Tensor& k, const Tensor& v, const nn::AttentionOptions& options) {
        const nn::PartialAttention part = nn::partial_attention(q, k, v, options);
        return Partial(part.output, part.log_sum_exp);
      },
      "`attention`, and the log-sum-exp of each row's scores.", "q"_a, "k"_a, "v"_a);
  def_with_options<Tensor, std::int64_t, std::int64_t>(
      module, "packed_attention", &nn::packed_attention,
      "Self-attention from `[batch, length, (heads + 2 * key_heads) * size]` to `[batch, length, heads * "
      "size]`.\n\nWith `query_offsets`, which then serve the keys too, there is no batch axis.",
      "qkv"_a, "heads"_a, "key_heads"_a);
  def_with_options<Tensor, Tensor, std::int64_t>(
      module, "latent_attention", &nn::latent_attention,
      "`attention` with `latent` as the keys, and its first `value_size` columns as the values.", "q"_a,
      "latent"_a, "value_size"_a);

  module.def(
      "merge_attention",
      [](const std::vector<Partial>& given) {
        std::vector<nn::PartialAttention> parts;
        parts.reserve(given.size());
        for (const auto& [output, log_sum_exp] : given) parts.push_back({output, log_sum_exp});
        const nn::PartialAttention whole = nn::merge_attention(parts);
        return Partial(whole.output, whole.log_sum_exp);
      },
      "parts"_a, without_gil, "What `partial_attention` gives over the keys of all the parts.");
  module.def(
      "write_pages",
      [](TensorObject& pages, const Tensor& values, const Tensor& page_table, const Tensor& key_lengths,
         const OptionalTensor& query_offsets) {
        pages.update([&](Tensor& own) {
          nn::write_pages(own, values, page_table, key_lengths, or_undefined(query_offsets));
        });
      },
      "pages"_a, "values"_a, "page_table"_a, "key_lengths"_a, "query_offsets"_a = nb::none(),
      "Writes `[batch, heads, length, size]` in place, as the last positions of each "
      "sequence.\n\n`key_lengths` "
      "counts them already. Raises ValueError if `pages` would need a copy.");
  module.def(
      "block_mask",
      [](const MaskCallable& function, const Shape& shape, const BlockSizeLike& block_size,
         const std::optional<DeviceLike>& device) {
        return nn::block_mask(calling<nn::MaskFunction>(function), shape, to_block_size(block_size),
                              resolve(device));
      },
      "function"_a, "shape"_a, "block_size"_a = nn::BlockSize{}.keys, "device"_a = nb::none(), without_gil,
      "The blocks in which a mask function keeps any score. `shape` is `[batch, heads, queries, keys]`.");
  module.def(
      "select_blocks",
      [](const Tensor& q, const Tensor& k, std::int64_t count, const BlockSizeLike& block_size, bool causal) {
        return nn::select_blocks(q, k, count, {.block_size = to_block_size(block_size), .causal = causal});
      },
      "q"_a, "k"_a, "count"_a, nb::kw_only(), "block_size"_a = nn::BlockSize{}.keys, "causal"_a = false,
      without_gil,
      "A `block_mask` of the `count` blocks of keys whose mean has the largest product with each block of "
      "queries'.\n\n`causal` picks no later block, and always those at the queries' own positions.");
  module.def(
      "select_keys",
      [](const Tensor& q, const Tensor& k, std::int64_t count, const OptionalTensor& weights, bool causal) {
        return nn::select_keys(q, k, count, {.weights = or_undefined(weights), .causal = causal});
      },
      "q"_a, "k"_a, "count"_a, nb::kw_only(), "weights"_a = nb::none(), "causal"_a = false, without_gil,
      "`key_indices` of each query's `count` best keys, or -1 where there are too few.\n\nA key's score is "
      "the sum, over the heads that share it, of `q . k`, or with `weights` of `weight * max(q . k, 0)`.");
}

}  // namespace raddle::python
