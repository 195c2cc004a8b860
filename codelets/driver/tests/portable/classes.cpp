// Virtual calls, pointers to members, lambdas and the standard library's headers.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <limits>
#include <new>
#include <numeric>
#include <optional>
#include <string_view>
#include <tuple>
#include <variant>

struct Shape {
  virtual ~Shape() { std::puts("gone"); }
  virtual float area() const = 0;
};

struct Named {
  virtual const char *name() const { return "thing"; }
};

struct Square : Named, Shape {
  float side;
  explicit Square(float side) : side(side) {}
  float area() const override { return side * side; }
  const char *name() const override { return "square"; }
};

[[gnu::noinline]] float measure(const Shape &shape, float (Shape::*how)() const) {
  return (shape.*how)();
}
[[gnu::noinline]] const char *label(const Named *named) { return named->name(); }
[[gnu::noinline]] std::tuple<int, float, char> split(float x) {
  return {x, x - std::floor(x), 'a' + int(x)};
}

int counter() {
  static int count = split(3.5f) == std::tuple(3, 0.5f, 'd');
  return ++count;
}

int main(int count, char **) {
  alignas(Square) char room[sizeof(Square)];
  Square *square = new (room) Square(count + 0.5f);
  std::printf("%s %g\n", label(square), measure(*square, &Shape::area));
  static_cast<Shape *>(square)->~Shape();

  std::array<int, 40> numbers;
  std::iota(numbers.begin(), numbers.end(), count);
  std::transform(numbers.begin(), numbers.end(), numbers.begin(),
                 [=](int n) { return n * 37 % 41 - count; });
  std::sort(numbers.begin(), numbers.begin() + 20);
  std::sort(numbers.begin() + 20, numbers.end(), std::greater<>());
  std::printf("%d %d\n", std::inner_product(numbers.begin(), numbers.end(), numbers.rbegin(), 0),
              numbers[25]);

  std::variant<int, float> either = 2.5f * count;
  std::optional<std::string_view> word = std::string_view("tile").substr(count);
  std::printf("%g %s %d\n", std::visit([](auto x) { return double(x); }, either), word->data(),
              std::abs(-count));
  counter();
  std::printf("%d %g %g\n", counter(), std::sqrt(16.0f * count), std::pow(2.0, 10 * count));
  return 0;
}
