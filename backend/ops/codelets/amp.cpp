namespace tremula {
// Adds the product of two packed blocks to their sums. The code is in amp.S, and the layout of
// the blocks in panels.cpp. Sums are kept as floats, and rounded to `Sum` after each round.
template <class T, class Sum>
class [[poplar::constraint("elem(*left) != elem(*sums)")]] MultiplyPanels
    : public SupervisorVertex {
public:
  static const bool isExternalCodelet = true;

  Input<Vector<T, VectorLayout::ONE_PTR, 8>> left, right;
  InOut<Vector<float, VectorLayout::ONE_PTR, 8, true>> sums;
  unsigned rows, rounds, panels, share;

  __attribute__((target("supervisor"))) void compute() {}
};

template class MultiplyPanels<float, float>;
template class MultiplyPanels<half, float>;
template class MultiplyPanels<half, half>;
} // namespace tremula
