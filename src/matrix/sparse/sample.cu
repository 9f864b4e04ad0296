// The sampled product, over one tile of its operands' columns. With a beta, it adds to that of earlier tiles.

#include "matrix/sparse/rows.cuh"

using namespace anymat;
using namespace anymat::sparse;

static_assert(Tile::no_row < 0);

template <class Team>
void sample(const Piece& piece, const RowArguments& arguments) {
  const StoredShare own = Tile(arguments.left, 0)(piece.row);
  const Tile tile(arguments.right, 0);
  auto* const out = static_cast<Element*>(arguments.out);
  Team::for_each_batch(piece, arguments.pieces.columns, arguments.beta != 0 ? out : nullptr,
                       [&](Offset k, int column, Element earlier, int left) {
                         const Element dot = Team::dot_rows(own, tile, column, left);
                         if (column >= 0) out[k] = earlier + dot;
                       });
}

extern "C" __global__ void __launch_bounds__(sample_tail_threads) tails(RowArguments arguments) {
  wait_for_turn();
  for_each_tail(arguments, [&](const Piece& tail) { sample<TailTeam>(tail, arguments); });
}

extern "C" __global__ void __launch_bounds__(head_threads, 4) heads(RowArguments arguments) {
  wait_for_turn();
  HeadTeam::for_each_item(arguments.first, arguments.end,
                          [&](Offset row) { sample<HeadTeam>(arguments.pieces.head(row), arguments); });
}
