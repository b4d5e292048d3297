#include "ops/einsum_network.h"

#include <algorithm>
#include <map>

#include "core/fail.h"
#include "core/layout.h"

namespace raddle::ops {
namespace {

/// A label, or for an axis of the ellipsis, its place counted from the end.
using Name = std::pair<std::int64_t, int>;

struct Sighting {
  std::int64_t extent = 1;
  int operand = 0;  ///< That gave the extent.
  int count = 0;
  int index = Network::no_index;
};

std::vector<Name> expanded(const Labels& labels, int hidden_axes) {
  std::vector<Name> names;
  for (const std::int64_t label : labels) {
    if (label != ellipsis_label) names.emplace_back(label, 0);
    for (int place = -hidden_axes; label == ellipsis_label && place < 0; ++place)
      names.emplace_back(label, place);
  }
  return names;
}

bool has_ellipsis(const Labels& labels) {
  const auto count = std::ranges::count(labels, ellipsis_label);
  if (count > 1) fail<ValueError>("einsum: a tensor's subscripts can have only one '...'.");
  return count == 1;
}

class Matcher {
 public:
  explicit Matcher(const Subscripts& subscripts) : subscripts_(subscripts) {}

  std::vector<Name> add_operand(int operand, const Labels& labels, const Shape& shape) {
    validate_shape("einsum", shape);
    const bool is_open = has_ellipsis(labels);
    const std::int64_t named = std::ssize(labels) - (is_open ? 1 : 0);
    if (is_open ? named > shape.size() : named != shape.size())
      fail<ValueError>("einsum: operand {} has the shape {}, but {} subscripts.", operand, shape, named);
    const int hidden = shape.size() - static_cast<int>(named);
    hidden_axes_ = std::max(hidden_axes_, hidden);
    std::vector<Name> names = expanded(labels, hidden);
    for (int axis = 0; axis < shape.size(); ++axis) {
      const auto first = std::ranges::find(names, names[axis]) - names.begin();
      if (shape[first] != shape[axis]) {
        fail<ValueError>("einsum: operand {} repeats the index {} on axes of sizes {} and {}.", operand,
                         name_of(names[axis]), shape[first], shape[axis]);
      }
      note(names[axis], operand, shape[axis]);
    }
    return names;
  }

  std::vector<Name> output() const {
    const std::optional<Labels>& given = SubscriptsAccess::output(subscripts_);
    std::vector<Name> names;
    if (!given) {
      for (const auto& [name, sighting] : sightings) {
        if (name.first == ellipsis_label || sighting.count == 1) names.push_back(name);
      }
      return names;
    }
    if (!has_ellipsis(*given) && hidden_axes_ > 0)
      fail<ValueError>("einsum: '...' stands for {} axes, so the output needs it too.", hidden_axes_);
    names = expanded(*given, hidden_axes_);
    for (const Name& name : names) {
      if (!sightings.contains(name))
        fail<ValueError>("einsum: no operand has the output's index {}.", name_of(name));
    }
    return names;
  }

  std::map<Name, Sighting> sightings;

 private:
  std::string name_of(const Name& name) const { return SubscriptsAccess::name_of(subscripts_, name.first); }

  void note(const Name& name, int operand, std::int64_t extent) {
    Sighting& sighting = sightings[name];
    ++sighting.count;
    if (extent == 1 || extent == sighting.extent) return;
    if (sighting.extent != 1) {
      fail<ValueError>("einsum: the index {} has size {} in operand {}, but {} in operand {}.", name_of(name),
                       sighting.extent, sighting.operand, extent, operand);
    }
    sighting.extent = extent;
    sighting.operand = operand;
  }

  const Subscripts& subscripts_;
  int hidden_axes_ = 0;
};

}  // namespace

Network::Network(const Subscripts& subscripts, const std::vector<Shape>& shapes) {
  const std::vector<Labels>& inputs = SubscriptsAccess::inputs(subscripts);
  if (inputs.size() != shapes.size())
    fail<ValueError>("einsum: the subscripts are for {} operands, but there are {}.", inputs.size(),
                     shapes.size());
  if (inputs.empty()) fail<ValueError>("einsum: needs at least one operand.");
  Matcher matcher(subscripts);
  std::vector<std::vector<Name>> names(inputs.size());
  for (int operand = 0; operand < std::ssize(inputs); ++operand)
    names[operand] = matcher.add_operand(operand, inputs[operand], shapes[operand]);

  for (int operand = 0; operand < std::ssize(inputs); ++operand) {
    std::vector<int>& indices = axes.emplace_back(shapes[operand].size(), no_index);
    for (int axis = 0; axis < shapes[operand].size(); ++axis) {
      if (shapes[operand][axis] == 1) continue;
      Sighting& sighting = matcher.sightings[names[operand][axis]];
      if (sighting.index == no_index) {
        sighting.index = static_cast<int>(extents.size());
        extents.push_back(sighting.extent);
      }
      indices[axis] = sighting.index;
    }
  }
  for (const Name& name : matcher.output()) {
    output_axes.push_back(matcher.sightings[name].index);
    output_shape.push_back(matcher.sightings[name].extent);
  }
  validate_shape("einsum", output_shape);
}

Legs legs_of(std::vector<int> axes) {
  std::erase(axes, Network::no_index);
  std::ranges::sort(axes);
  axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
  return axes;
}

Legs united(const Legs& a, const Legs& b) {
  Legs both;
  both.reserve(a.size() + b.size());
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

}  // namespace raddle::ops
