namespace tremula {
// Adds the product of two packed blocks to their sums. The code is in amp.S, and the layout of
// the blocks in panels.cpp.
template <class T> class MultiplyPanels : public SupervisorVertex {
public:
  static const bool isExternalCodelet = true;

  Input<Vector<T, VectorLayout::ONE_PTR, 8>> left, right;
  InOut<Vector<float, VectorLayout::ONE_PTR, 8>> sums;
  unsigned rows, rounds, panels, share;

  __attribute__((target("supervisor"))) void compute() {}
};

template class MultiplyPanels<float>;
template class MultiplyPanels<half>;
} // namespace tremula
