import { Shape } from "./shape.js";
export * from "./units";
const path = require("node:path");

export const SIDES = 4;

export default class Circle extends Shape {
  static count = 0;
  #secret = 1;
  onClick = () => this.area();

  constructor(radius) {
    super();
    this.radius = radius;
  }

  get diameter() {
    return this.radius * 2;
  }

  area() {
    const squared = square(this.radius);
    return Math.PI * squared;
  }
}

export const square = (x) => x * x;

function* corners() {
  yield new Circle(1);
}

Circle.prototype.describe = function () {
  return path.join("a", "b");
};

module.exports.scale = function scale(shape) {};

const handlers = {
  reset() {},
  clear: () => <Canvas width={1} />,
};
