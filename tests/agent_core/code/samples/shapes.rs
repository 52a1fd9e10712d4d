use crate::canvas::{Canvas, Layer};
use std::fmt;
use super::units::Metres as M;

mod helpers;

pub const SIDES: u32 = 4;

pub type Point = (f64, f64);

pub trait Shape: fmt::Debug + Send {
    fn area(&self) -> f64;

    fn describe(&self) -> String {
        format!("{}", self.area())
    }
}

/// A round shape.
#[derive(Debug)]
pub struct Circle<T> {
    radius: T,
}

pub enum Kind {
    Round,
    Flat(u8),
}

impl<T> Circle<T> {
    pub fn new(radius: T) -> Self {
        Circle { radius }
    }
}

impl Shape for Circle<f64> {
    fn area(&self) -> f64 {
        let unit = Circle::new(1.0);
        square(self.radius) * parse::<f64>("3.14")
    }
}

macro_rules! twice {
    ($x:expr) => { $x * 2 };
}

fn square(x: f64) -> f64 {
    x * x
}
