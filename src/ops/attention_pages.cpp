#include "kernels/attention/page_writer.h"
#include "ops/attention_layout.h"
#include "ops/pointwise.h"
#include "raddle/attention.h"
#include "raddle/elementwise.h"

namespace raddle::nn {

void write_pages(Tensor& pages, const Tensor& values, const Tensor& page_table, const Tensor& key_lengths,
                 const Tensor& query_offsets) {
  const ops::OperationScope scope("write_pages");
  const bool is_ragged = query_offsets.defined();
  if (pages.ndim() != 4 || values.ndim() != (is_ragged ? 3 : 4) || values.shape(1) != pages.shape(1) ||
      values.shape(-1) != pages.shape(3)) {
    fail<ValueError>(
        "write_pages: needs pages [pages, heads, page_size, size] and values [{}, size], not {} and {}.",
        is_ragged ? "tokens, heads" : "batch, heads, length", pages.shape(), values.shape());
  }
  if (!page_table.defined()) fail<ValueError>("write_pages: needs a page_table.");
  const AttentionOptions layout{
      .key_lengths = key_lengths, .query_offsets = query_offsets, .page_table = page_table};
  const Tensor source = astype(is_ragged ? ops::as_one_batch(values) : values, pages.dtype());
  kernels::AttentionGeometry geometry;
  ops::describe_sequences(source, pages, layout, geometry);
  if (values.size() == 0 || geometry.batch == 0) return;
  if (pages.size() == 0 || geometry.keys == 0) {
    fail<IndexError>("write_pages: pages {} and a page_table {} have no room.", pages.shape(),
                     page_table.shape());
  }
  if (!fusion::is_writable(pages)) {
    fail<ValueError>(
        "write_pages: cannot write in place: the pages are borrowed, broadcast, or shared with another "
        "tensor. "
        "Drop the other tensor, or pass a copy.");
  }
  const std::array<Tensor, 2> operands = {source, ops::sequence_table(layout, geometry)};
  kernels::PageWrite write{.batch = geometry.batch,
                           .heads = geometry.heads,
                           .length = geometry.queries,
                           .size = pages.shape(3),
                           .page_size = geometry.page_size,
                           .sequence_stride = geometry.sequence_stride,
                           .is_ragged = is_ragged};
  ops::copy_strides(source, write.value_strides);
  ops::copy_strides(pages, write.page_strides);
  fusion::update(pages, kernels::page_writer(write), operands);
}

}  // namespace raddle::nn
