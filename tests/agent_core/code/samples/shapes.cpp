#include <memory>
#include "canvas.hpp"

namespace geometry {

class Drawable {
public:
    virtual ~Drawable() = default;
    virtual void draw(Canvas& canvas) const = 0;
};

template <typename T>
struct Shape {
    virtual T area() const { return T{}; }
};

class Circle final : public Shape<double>, private ui::Drawable {
public:
    explicit Circle(double radius);
    double area() const override;
    const std::string& name() const { return name_; }
    bool operator==(const Circle& other) const;

private:
    double radius_;
};

enum class Kind { Round, Flat };

using Metres = double;

Circle::Circle(double radius) : radius_(radius) {}

double geometry::Circle::area() const {
    auto unit = std::make_unique<Circle>(1.0);
    Lock guard(mutex);
    return unit->scale() * square(radius_);
}

}  // namespace geometry
