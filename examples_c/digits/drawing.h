// Drawings in text files. A character is one dot wide and two high, as it is in a terminal.
// Spaces and full stops are paper, ▀ and ▄ are half ink, and any other character is ink.
#ifndef DRAWING_H
#define DRAWING_H

enum { SIDE = 20 };

typedef struct {
    float pixels[SIDE][SIDE];  // 1 is ink, 0 is paper.
} Image;

// Scales the drawing to fill the image, and centres it. Returns NULL, or what is wrong.
const char* read_drawing(const char* path, Image* image);

// An image prints as SIDE / 2 lines. This prints one, without a newline.
void print_image_line(const Image* image, int line);

#endif
