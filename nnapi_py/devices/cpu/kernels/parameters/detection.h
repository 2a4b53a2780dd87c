/* The choice of the best boxes. All tensors are dense. */

/* The input, second and third operands are the scores, deltas and anchors. A task is one image. Its
 * output is `rows` scores and then as many boxes, and its second output `rows` labels and a count.
 */
struct detection {
    int32_t anchors, delta_width, score_width, classes; /* the classes have the last scores */
    float delta_scales[4];
    float score_threshold, iou_threshold;
    bool by_class, android_ties;
    int32_t max_detections, max_classes, max_per_class;
    int32_t rows, rows_per_count, first_label;
};

/* The input and the second operand are the boxes and their scores, and the third has the threshold
 * of overlaps, that of scores, and sigma. The output is `limit` indices and a count, and the second
 * output their scores. */
struct suppression {
    int32_t boxes, limit;
};
