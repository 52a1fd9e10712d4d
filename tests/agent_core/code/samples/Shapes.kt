package com.example.shapes

import com.example.canvas.Canvas
import kotlin.math.*

const val SIDES = 4

typealias Metres = Double

interface Drawable : Named {
    fun draw(canvas: Canvas)
}

enum class Kind {
    ROUND,
    FLAT,
}

data class Circle(val radius: Double) : Shape<Double>(), Drawable {
    private val cache = 0

    override fun area(): Double {
        val squared = square(radius)
        return PI * squared
    }

    override fun draw(canvas: Canvas) {
        canvas.arc(this.area())
    }

    companion object {
        fun unit() = Circle(1.0)
    }
}

object Registry : Named

fun Circle.describe(): String = "circle"

fun <T> List<T>.second(): T = get(1)

val Circle.diameter: Double
    get() = radius * 2

fun square(x: Double) = x * x
