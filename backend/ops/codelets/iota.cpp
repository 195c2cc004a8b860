namespace tremula {
// Fills runs of `out`, one after another, each counting up from its own first number.
template <class T> class Iota : public Vertex {
public:
  Writes<T> out;
  Vector<int> firsts;
  Vector<unsigned> lengths;

  void compute() {
    T *next = &out[0];
    for (unsigned run = 0; run < firsts.size(); ++run)
      for (unsigned i = 0; i < lengths[run]; ++i)
        *next++ = static_cast<T>(static_cast<int>(firsts[run] + i));
  }
};
} // namespace tremula
