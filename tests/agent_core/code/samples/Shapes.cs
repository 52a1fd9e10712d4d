using System;
using static System.Math;
using Surface = Example.Drawing.Canvas;

namespace Example.Shapes;

public interface IDrawable : INamed
{
    void Draw(Surface canvas);
}

public enum Kind { Round, Flat }

public record Point(int X, int Y) : Located(X);

public struct Size : IEquatable<Size> { }

[Serializable]
public sealed partial class Circle : Geometry.Shape<double>, IDrawable
{
    private const int Sides = 0;

    public double Radius { get; init; }

    public Circle(double radius) { }

    public override double Area() => PI * Square(Radius);

    public void Draw(Surface canvas)
    {
        canvas?.Arc(new Point(0, 0));
        canvas.Fill<Circle>(this.Area());
    }
}

public static class CircleExtensions
{
    public static string Describe(this Circle circle) => "circle";
}
