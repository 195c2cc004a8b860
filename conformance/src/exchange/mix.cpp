#include <poplar/Vertex.hpp>

using namespace poplar;

template <class T> class Mix : public Vertex {
public:
  Input<Vector<T>> in;
  Output<Vector<T>> out;
  unsigned salt;

  bool compute() {
    for (unsigned i = 0, next = 0; i < out.size(); ++i) {
      out[i] = static_cast<T>((in.size() ? in[next] : T(0)) + i + salt);
      next = next + 1 == in.size() ? 0 : next + 1;
    }
    return true;
  }
};

template class Mix<unsigned char>;
template class Mix<unsigned short>;
template class Mix<unsigned>;
template class Mix<unsigned long long>;
