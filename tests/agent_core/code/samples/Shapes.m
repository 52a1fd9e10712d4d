#import <Foundation/Foundation.h>
#import "Canvas.h"
@import UIKit;

NS_ASSUME_NONNULL_BEGIN

@protocol Drawable <NSObject>
- (void)drawOn:(Canvas *)canvas scale:(double)scale;
@end

@interface Circle : Shape <Drawable, NSCopying>
@property (nonatomic, copy) NSString *name;
+ (instancetype)unit;
@end

@interface Circle (Describing)
- (NSString *)describe;
@end

static double square(double x) { return x * x; }

@implementation Circle

- (double)area {
    return M_PI * square(self.radius);
}

- (void)drawOn:(Canvas *)canvas scale:(double)scale {
    [canvas arcWithRadius:[self area] scale:scale];
}

@end

@implementation Circle (Describing)
- (NSString *)describe { return @"circle"; }
@end

NS_ASSUME_NONNULL_END
