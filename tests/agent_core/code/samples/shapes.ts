import type { Canvas } from "../canvas";
import * as units from "./units";

export interface Drawable<T> extends Named, units.Sized<T> {
  colour: string;
  draw(canvas: Canvas): void;
}

export type Point = { x: number; y: number };

export enum Kind {
  Round,
  Flat = 2,
}

export abstract class Shape<T> {
  abstract area(): number;
}

@sealed
export class Circle extends Shape<number> implements Drawable<number> {
  private readonly radius: number = 1;

  area(): number {
    return Math.PI * square<number>(this.radius);
  }

  draw(canvas: Canvas): void {
    canvas?.arc(this.area());
  }
}

export const square = <T>(x: number): number => x * x;

export namespace Geometry {
  export function origin(): Point {
    return new Circle().centre();
  }
}
