/* Resizing of blocked images, from tables of where each output row and column lies. */
#include "kernels.h"
#include "planes.h"

/* An input row, stretched to the output's width. Neighbouring output rows mostly share theirs. */
struct stretched {
    vfloat* pixels;
    int row;
};

/* The shorter form, first + (second - first) * weight, would turn an infinity into NaN. */
SPECIALIZED vfloat blend(vfloat first, vfloat second, float weight) {
    return first * (1 - weight) + second * weight;
}

SPECIALIZED void stretch(const struct resize* resize, const char* plane, struct stretched* line,
                         int row, bool quantized) {
    if (line->row == row) return;
    line->row = row;
    const ptrdiff_t pixel = pixel_bytes(quantized);
    const char* input = plane + pixel * row * resize->planes.x.input;
    for (int column = 0, width = resize->planes.x.output; column < width; column++) {
        struct sample at = resize->columns[column];
        vfloat left = load_pixel(input + at.first * pixel, quantized);
        vfloat right = load_pixel(input + at.second * pixel, quantized);
        line->pixels[column] = blend(left, right, at.weight);
    }
}

SPECIALIZED void interpolate_band(const struct resize* resize, const struct band* band,
                                  vfloat* scratch, bool quantized) {
    const int width = resize->planes.x.output;
    const ptrdiff_t pixel = pixel_bytes(quantized);
    struct stretched upper = {scratch, -1}, lower = {scratch + width, -1};
    for (int row = band->first_row; row < band->end_row; row++) {
        const struct sample at = resize->rows[row];
        if (at.first == lower.row && at.first != upper.row) {
            struct stretched spare = upper;
            upper = lower;
            lower = spare;
        }
        stretch(resize, band->input, &upper, at.first, quantized);
        stretch(resize, band->input, &lower, at.second, quantized);
        const vfloat *top = upper.pixels, *bottom = lower.pixels;
        char* output = band->output + pixel * row * width;
        int column = 0;
        for (; quantized && column + 4 <= width; column += 4) {
            vfloat values[4];
            UNROLLED for (int next = 0; next < 4; next++) {
                values[next] = blend(top[column + next], bottom[column + next], at.weight);
            }
            store_bytes(output + column * pixel, round_to_bytes(values));
        }
        for (; column < width; column++) {
            vfloat value = blend(top[column], bottom[column], at.weight);
            store_pixel(output + column * pixel, value, quantized);
        }
    }
}

static void bilinear_band(const struct call* call, const struct band* band, char* scratch) {
    const struct resize* resize = call->parameters;
    if (resize->planes.quantized)
        interpolate_band(resize, band, (vfloat*)scratch, true);
    else
        interpolate_band(resize, band, (vfloat*)scratch, false);
}

SPECIALIZED void pick_band(const struct resize* resize, const struct band* band, ptrdiff_t pixel) {
    const int width = resize->planes.x.output;
    const struct sample* columns = resize->columns;
    for (int row = band->first_row; row < band->end_row; row++) {
        const char* input = band->input + pixel * resize->rows[row].first * resize->planes.x.input;
        char* output = band->output + pixel * row * width;
        for (int column = 0; column < width; column++)
            memcpy(output + column * pixel, input + columns[column].first * pixel, pixel);
    }
}

static void nearest_band(const struct call* call, const struct band* band, char* scratch) {
    (void)scratch;
    const struct resize* resize = call->parameters;
    if (resize->planes.quantized)
        pick_band(resize, band, pixel_bytes(true));
    else
        pick_band(resize, band, pixel_bytes(false));
}

void FOR_ISA(resize_bilinear)(const struct call* call, int begin, int end, char* scratch) {
    const struct resize* resize = call->parameters;
    for_each_band(call, &resize->planes, begin, end, scratch, bilinear_band);
}

void FOR_ISA(resize_nearest)(const struct call* call, int begin, int end, char* scratch) {
    const struct resize* resize = call->parameters;
    for_each_band(call, &resize->planes, begin, end, scratch, nearest_band);
}
