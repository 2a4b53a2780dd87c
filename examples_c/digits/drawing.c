#include "drawing.h"

#include <errno.h>
#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

enum { MOST_DOTS = 256, TAB_WIDTH = 8, BYTE_ORDER_MARK = 0xFEFF, NO_BREAK_SPACE = 0xA0 };

typedef struct {
    int start, end;
} Span;

typedef struct {
    bool dots[MOST_DOTS][MOST_DOTS];
    Span rows, columns;  // The box round the ink.
} Sheet;

static int min(int a, int b) {
    return a < b ? a : b;
}

static int max(int a, int b) {
    return a > b ? a : b;
}

static void add_dot(Sheet* sheet, int row, int column) {
    sheet->dots[row][column] = true;
    sheet->rows = (Span){min(sheet->rows.start, row), max(sheet->rows.end, row + 1)};
    sheet->columns = (Span){min(sheet->columns.start, column), max(sheet->columns.end, column + 1)};
}

static const char* read_sheet(FILE* file, Sheet* sheet) {
    int row = 0, column = 0;
    errno = 0;
    for (wint_t c; (c = fgetwc(file)) != WEOF;) {
        if (c == L'\0') {
            return "it is not UTF-8 text";
        } else if (c == L'\n') {
            row = min(row + 2, MOST_DOTS);
            column = 0;
        } else if (c == L'\t') {
            column = min(column + TAB_WIDTH - column % TAB_WIDTH, MOST_DOTS);
        } else if (c == L' ' || c == L'.' || c == NO_BREAK_SPACE) {
            column = min(column + 1, MOST_DOTS);
        } else if (c != L'\r' && c != BYTE_ORDER_MARK) {
            if (row == MOST_DOTS || column == MOST_DOTS) {
                return "a drawing can have at most 128 lines of 256 characters";
            }
            if (c != L'▄') add_dot(sheet, row, column);
            if (c != L'▀') add_dot(sheet, row + 1, column);
            column++;
        }
    }
    if (errno) {
        return errno == EILSEQ ? "it is not UTF-8 text" : strerror(errno);
    }
    return sheet->rows.end ? NULL : "nothing is drawn in it";
}

// The dots of `ink` under one pixel, when a square of `size` dots is centred on it.
static Span under_pixel(Span ink, int size, int pixel) {
    const int origin = ink.start - (size - (ink.end - ink.start)) / 2;
    const int start = origin + pixel * size / SIDE;
    const int end = origin + ((pixel + 1) * size + SIDE - 1) / SIDE;
    return (Span){max(start, ink.start), min(end, ink.end)};
}

static bool has_ink(const Sheet* sheet, Span rows, Span columns) {
    for (int row = rows.start; row < rows.end; row++) {
        for (int column = columns.start; column < columns.end; column++) {
            if (sheet->dots[row][column]) return true;
        }
    }
    return false;
}

const char* read_drawing(const char* path, Image* image) {
    setlocale(LC_CTYPE, "C.UTF-8");
    FILE* file = fopen(path, "r");
    if (!file) {
        return strerror(errno);
    }
    Sheet sheet = {.rows = {MOST_DOTS, 0}, .columns = {MOST_DOTS, 0}};
    const char* problem = read_sheet(file, &sheet);
    fclose(file);
    if (problem) {
        return problem;
    }
    const Span rows = sheet.rows, columns = sheet.columns;
    const int size = max(rows.end - rows.start, columns.end - columns.start);
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++) {
            image->pixels[y][x] =
                has_ink(&sheet, under_pixel(rows, size, y), under_pixel(columns, size, x));
        }
    }
    return NULL;
}

void print_image_line(const Image* image, int line) {
    static const char* const blocks[2][2] = {{" ", "▄"}, {"▀", "█"}};
    for (int x = 0; x < SIDE; x++) {
        printf("%s", blocks[image->pixels[2 * line][x] > 0][image->pixels[2 * line + 1][x] > 0]);
    }
}
