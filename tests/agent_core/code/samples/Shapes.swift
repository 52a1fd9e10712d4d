import Foundation

let sides = 4

typealias Metres = Double

protocol Drawable: AnyObject, Named {
    var colour: String { get }
    func draw(on canvas: Canvas)
}

enum Kind: String {
    case round, flat
}

struct Point: Equatable {
    let x: Double
}

/// A round shape.
@MainActor
final class Circle: Shape<Double> {
    private var radius = 1.0

    init(radius: Double) {
        self.radius = radius
    }

    override func area() -> Double {
        let squared = square(radius)
        return .pi * squared
    }
}

extension Circle: Drawable {
    func draw(on canvas: Canvas) {
        canvas.arc(self.area())
    }
}

actor Registry {}

func square(_ x: Double) -> Double { x * x }
