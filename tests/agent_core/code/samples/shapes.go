package shapes

import (
	"fmt"
	m "math"

	"example.com/draw/canvas"
)

const Sides = 4

var (
	registry = map[string]Shape{}
)

type Shape interface {
	fmt.Stringer
	Area() float64
}

type Metres = float64

type Kind int

type Circle struct {
	*Base
	canvas.Layer
	Radius float64
}

// Area is exact.
func (c *Circle) Area() float64 {
	return m.Pi * square(c.Radius)
}

func (c Circle) String() string { return fmt.Sprint(c.Area()) }

type Stack[T any] struct{ items []T }

func (s *Stack[T]) Push(item T) {}

func square(x float64) float64 { return x * x }
