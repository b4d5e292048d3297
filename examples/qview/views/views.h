#pragma once

#include <optional>

#include "snapshot.h"

// Each view fills what is left of the current panel.

namespace examples::qview {

void show_bars(const Snapshot& snapshot);
void show_discs(const Snapshot& snapshot);
void show_outcomes(const Snapshot& snapshot);
void show_spheres(const Snapshot& snapshot, const Circuit& circuit);

/// A circuit, with each step as far to the left as it can go.
class Diagram {
 public:
  explicit Diagram(const Circuit& circuit);

  /// Dims the steps after the first `done`. Gives how many are done after the step that was clicked.
  std::optional<int> show(const Circuit& circuit, int done);

 private:
  std::vector<int> columns_;  ///< Of the steps.
  std::vector<float> edges_;  ///< Of the columns.
  int followed_ = -1;         ///< The step that was last scrolled to.
};

/// A slider for each angle of a circuit's gates.
class AngleList {
 public:
  explicit AngleList(const Circuit& circuit);

  bool is_empty() const { return rows_.empty(); }
  /// Whether an angle was changed.
  bool show(Simulator& simulator, int done);

 private:
  struct Row {
    int step;
    int angle;
  };

  std::vector<Row> rows_;
};

}  // namespace examples::qview
