namespace tremula {
// `table` holds `height` rows of a matrix, from row `first`. Other rows read as zeros.
template <class T> class TakeRows : public Vertex {
public:
  Reads<T> table;
  Input<Vector<unsigned>> indices;
  Writes<T> rows;
  unsigned first, height, width;

  void compute() {
    for (unsigned i = 0; i < indices.size(); ++i) {
      const unsigned row = indices[i] - first;
      for (unsigned column = 0; column < width; ++column)
        rows[i * width + column] = row < height ? table[row * width + column] : T(0);
    }
  }
};

// The reverse, which leaves other rows to other vertices.
template <class T, bool Adds> class PutRows : public Vertex {
public:
  Updates<T> table;
  Input<Vector<unsigned>> indices;
  Reads<T> rows;
  unsigned first, height, width;

  void compute() {
    for (unsigned i = 0; i < indices.size(); ++i) {
      const unsigned row = indices[i] - first;
      if (row >= height)
        continue;
      for (unsigned column = 0; column < width; ++column) {
        T &element = table[row * width + column];
        const T given = rows[i * width + column];
        element = Adds ? static_cast<T>(wide(element) + wide(given)) : given;
      }
    }
  }
};
} // namespace tremula
