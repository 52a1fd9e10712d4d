package com.example.shapes;

import java.util.List;
import static java.lang.Math.pow;
import com.example.canvas.*;

interface Drawable extends Named, Comparable<Drawable> {
    void draw(Canvas canvas);
}

enum Kind implements Named { ROUND, FLAT }

record Point(int x, int y) implements Named {}

/** A round shape. */
public final class Circle extends geometry.Shape<Double> implements Drawable {
    private static final int SIDES = 0;

    public Circle(double radius) {}

    @Override
    public double area() {
        double squared = square(radius);
        return Math.max(0, squared);
    }

    @Override
    public void draw(Canvas canvas) {
        List<Point> points = new ArrayList<>();
        points.forEach(canvas::plot);
    }

    static class Builder {}
}
