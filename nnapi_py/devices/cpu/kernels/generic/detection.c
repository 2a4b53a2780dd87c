/* Non-max suppression, alone and as the last stage of a single-shot detector. */
#include "heap.h"

#include "../parameters/detection.h"

struct box {
    float low[2], high[2];
};

static float area_of(const struct box* box) {
    return (box->high[0] - box->low[0]) * (box->high[1] - box->low[1]);
}

static float shared_area(const struct box* a, const struct box* b) {
    float area = 1;
    for (int axis = 0; axis < 2; axis++) {
        const float low = a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis];
        const float high = a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis];
        area *= high - low < 0 ? 0 : high - low;
    }
    return area;
}

/* Intersection over union. It is NaN for two boxes without area. */
static float overlap(const struct box* a, const struct box* b) {
    const float shared = shared_area(a, b);
    return shared / (area_of(a) + area_of(b) - shared);
}

/* One image, and the scratch memory with an entry for each of its anchors. */
struct detector {
    const struct detection* job;
    const char *scores, *deltas, *anchors;
    char *output, *labels;
    int found; /* rows of the output */
    struct ranked* pending;
    struct box* boxes;
    float* merits; /* the scores by which boxes are being chosen */
    int32_t* chosen;
};

static float score_of(const struct detector* image, ptrdiff_t anchor, int label) {
    const struct detection* job = image->job;
    return read_float(image->scores, (anchor + 1) * job->score_width - job->classes + label);
}

static void decode_box(struct detector* image, ptrdiff_t anchor) {
    const float* scales = image->job->delta_scales;
    const char* deltas = image->deltas + anchor * image->job->delta_width * sizeof(float);
    for (int axis = 0; axis < 2; axis++) {
        const float size = read_float(image->anchors, 4 * anchor + 2 + axis);
        const float shift = read_float(deltas, axis) / scales[axis] * size;
        const float middle = read_float(image->anchors, 4 * anchor + axis) + shift;
        const float half = expf(read_float(deltas, 2 + axis) / scales[2 + axis]) * size / 2;
        image->boxes[anchor].low[axis] = middle - half;
        image->boxes[anchor].high[axis] = middle + half;
    }
}

/* LiteRT goes by falling score, and then by place, so only the boxes that come up are looked at. */
static int choose_in_order(struct detector* image, int pending, int limit) {
    int count = 0;
    make_heap(image->pending, pending);
    while (pending && count < limit) {
        const int32_t anchor = (int32_t)take_top(image->pending, &pending).number;
        decode_box(image, anchor);
        bool dropped = false;
        for (int index = 0; index < count && !dropped; index++) {
            const struct box* earlier = &image->boxes[image->chosen[index]];
            dropped = overlap(earlier, &image->boxes[anchor]) > image->job->iou_threshold;
        }
        if (!dropped) image->chosen[count++] = anchor;
    }
    return count;
}

/* Android removes a box by moving another into its place, and that decides later ties. */
static int choose_by_swapping(struct detector* image, int pending, int limit) {
    struct ranked* list = image->pending;
    for (int at = 0; at < pending; at++)
        decode_box(image, (ptrdiff_t)list[at].number);
    int count = 0;
    while (count < pending && count < limit) {
        int best = count;
        for (int at = count + 1; at < pending; at++)
            best = list[at].key > list[best].key ? at : best;
        const int32_t anchor = image->chosen[count] = (int32_t)list[best].number;
        list[best] = list[count++];
        for (int at = count; at < pending;) {
            const struct box* other = &image->boxes[list[at].number];
            if (overlap(&image->boxes[anchor], other) >= image->job->iou_threshold)
                list[at] = list[--pending];
            else
                at++;
        }
    }
    return count;
}

/* Fills `chosen`, best first. Merits of `useless` or less are of no more interest, unless NaN. */
static int choose_boxes(struct detector* image, int limit, float useless) {
    const struct detection* job = image->job;
    int pending = 0;
    for (int anchor = 0; anchor < job->anchors; anchor++) {
        const float merit = image->merits[anchor];
        if (job->android_ties ? merit > job->score_threshold
                              : merit >= job->score_threshold && !(merit <= useless))
            image->pending[pending++] = (struct ranked){key_of_real(merit), anchor};
    }
    return (job->android_ties ? choose_by_swapping : choose_in_order)(image, pending, limit);
}

static char* box_of_row(const struct detector* image, ptrdiff_t row) {
    return image->output + image->job->rows * sizeof(float) + row * sizeof(struct box);
}

/* The rows from there on move down, and the last drops out if all are in use. */
static void insert_row(struct detector* image, int row, int anchor, int label) {
    image->found += image->found < image->job->rows;
    const size_t later = (size_t)(image->found - 1 - row), at = row * sizeof(float);
    memmove(image->output + at + sizeof(float), image->output + at, later * sizeof(float));
    memmove(image->labels + at + sizeof(int32_t), image->labels + at, later * sizeof(int32_t));
    memmove(box_of_row(image, row + 1), box_of_row(image, row), later * sizeof(struct box));
    write_float(image->output, row, score_of(image, anchor, label));
    write_int32(image->labels, row, image->job->first_label + label);
    memcpy(box_of_row(image, row), &image->boxes[anchor], sizeof(struct box));
}

/* Suppresses within each class, and merges the results. Of equal scores the lower class leads. */
static void detect_by_class(struct detector* image) {
    const struct detection* job = image->job;
    for (int label = 0; label < job->classes; label++) {
        for (int anchor = 0; anchor < job->anchors; anchor++)
            image->merits[anchor] = score_of(image, anchor, label);
        const float last =
            image->found < job->rows ? NAN : read_float(image->output, job->rows - 1);
        const int count = choose_boxes(image, min_int(job->max_per_class, job->rows), last);
        for (int index = 0, row = 0; index < count; index++) {
            const int anchor = image->chosen[index];
            while (row < image->found && read_float(image->output, row) >= image->merits[anchor])
                row++;
            if (row < job->rows) insert_row(image, row, anchor, label);
        }
    }
}

/* NaN if any of them is. */
static float best_score(const struct detector* image, ptrdiff_t anchor) {
    const struct detection* job = image->job;
    const char* end = image->scores + (anchor + 1) * job->score_width * sizeof(float);
    vfloat bests[2] = {splat(-INFINITY), splat(-INFINITY)};
    vint nans = {0};
    int left = job->classes;
    for (; left >= 2 * LANES; left -= 2 * LANES) {
        UNROLLED for (int half = 0; half < 2; half++) {
            const vfloat scores = load_float(end - (left - half * LANES) * sizeof(float));
            bests[half] = maximum(scores, bests[half]);
            nans |= is_nan(scores);
        }
    }
    const vfloat merged = maximum(bests[0], bests[1]);
    float best = -INFINITY;
    bool has_nan = false;
    for (int at = -left; at < LANES; at++) {
        const float score = at < 0 ? read_float(end, at) : merged[at];
        best = score > best ? score : best;
        has_nan |= at < 0 ? isnan(score) : nans[at];
    }
    return has_nan ? NAN : best;
}

/* Suppresses once, by the best score of each box, and then lists its best classes. */
static void detect_by_box(struct detector* image) {
    const struct detection* job = image->job;
    for (int anchor = 0; anchor < job->anchors; anchor++)
        image->merits[anchor] = best_score(image, anchor);
    const int count = choose_boxes(image, job->max_detections, NAN);
    for (int index = 0; index < count; index++) {
        const int anchor = image->chosen[index];
        int left = job->classes;
        for (int label = 0; label < left; label++)
            image->pending[label] =
                (struct ranked){key_of_real(score_of(image, anchor, label)), label};
        make_heap(image->pending, left);
        while (left && job->classes - left < job->max_classes && image->found < job->rows)
            insert_row(image, image->found, anchor, (int)take_top(image->pending, &left).number);
        const int whole_boxes = divide_up(image->found, job->rows_per_count);
        image->found = min_int(whole_boxes * job->rows_per_count, job->rows);
    }
}

void FOR_ISA(detection)(const struct call* call, int begin, int end, char* scratch) {
    const struct detection* job = call->parameters;
    const ptrdiff_t anchors = job->anchors, rows = job->rows;
    const size_t output_bytes = rows * (sizeof(float) + sizeof(struct box));
    for (ptrdiff_t batch = begin; batch < end; batch++) {
        struct detector image = {
            .job = job,
            .scores = call->input + batch * anchors * job->score_width * sizeof(float),
            .deltas = call->second + batch * anchors * job->delta_width * sizeof(float),
            .anchors = call->third,
            .output = call->output + batch * output_bytes,
            .labels = call->second_output + batch * (rows + 1) * sizeof(int32_t),
            .pending = (struct ranked*)scratch};
        image.boxes = (struct box*)(image.pending + max_int(job->anchors, job->classes));
        image.merits = (float*)(image.boxes + anchors);
        image.chosen = (int32_t*)(image.merits + anchors);
        memset(image.output, 0, output_bytes);
        memset(image.labels, 0, rows * sizeof(int32_t));
        (job->by_class ? detect_by_class : detect_by_box)(&image);
        write_int32(image.labels, rows, image.found / job->rows_per_count);
    }
}

/* A task is one anchor. */
void FOR_ISA(check_anchors)(const struct call* call, int begin, int end, char* scratch) {
    (void)scratch;
    for (ptrdiff_t at = 4 * (ptrdiff_t)begin; at < 4 * (ptrdiff_t)end; at++) {
        const float value = read_float(call->input, at);
        if (!isfinite(value) || (at % 4 >= 2 && value < 0)) report_failure(call, at / 4);
    }
}

/* Any two opposite corners may be given. With a NaN among them, the box overlaps nothing. */
static struct box read_corners(const char* boxes, ptrdiff_t index) {
    struct box box;
    for (int axis = 0; axis < 2; axis++) {
        const float a = read_float(boxes, 4 * index + axis);
        const float b = read_float(boxes, 4 * index + 2 + axis);
        box.low[axis] = a < b ? a : b;
        box.high[axis] = a < b ? b : a;
    }
    return box;
}

struct candidate {
    struct box box;
    float score;
    int32_t index;
};

static float overlap_or_zero(const struct box* a, const struct box* b) {
    const bool meet = shared_area(a, b) > 0 && !isnan(area_of(a) + area_of(b));
    return meet ? overlap(a, b) : 0;
}

struct thresholds {
    float overlap, score, sigma;
};

static void keep(const struct call* call, int row, const struct candidate* candidate) {
    write_int32(call->output, row, candidate->index);
    write_float(call->second_output, row, candidate->score);
}

/* Scores do not change, so the candidates are taken in their order until there are enough. */
static int suppress_hard(const struct call* call, struct candidate* list, int pending,
                         struct ranked* heap, float most_overlap) {
    const struct suppression* job = call->parameters;
    for (int at = 0; at < pending; at++)
        heap[at] = (struct ranked){key_of_real(list[at].score), at};
    make_heap(heap, pending);
    int count = 0;
    while (pending && count < job->limit) {
        const struct candidate* next = &list[take_top(heap, &pending).number];
        bool stays = true;
        for (int row = 0; row < count && stays; row++) {
            const struct box earlier = read_corners(call->input, read_int32(call->output, row));
            stays = overlap_or_zero(&next->box, &earlier) < most_overlap;
        }
        if (stays) keep(call, count++, next);
    }
    return count;
}

static int suppress_softly(const struct call* call, struct candidate* list, int pending,
                           struct thresholds thresholds) {
    const struct suppression* job = call->parameters;
    int count = 0;
    while (pending && count < job->limit) {
        int best = 0, left = 0;
        for (int at = 1; at < pending; at++)
            best = list[at].score > list[best].score ? at : best;
        const struct box chosen = list[best].box;
        keep(call, count++, &list[best]);
        for (int at = 0; at < pending; at++) {
            const float iou = overlap_or_zero(&list[at].box, &chosen);
            if (iou) list[at].score *= expf(-0.5f / thresholds.sigma * iou * iou);
            if (at != best && iou < thresholds.overlap && list[at].score > thresholds.score)
                list[left++] = list[at];
        }
        pending = left;
    }
    return count;
}

void FOR_ISA(suppression)(const struct call* call, int begin, int end, char* scratch) {
    (void)begin, (void)end;
    const struct suppression* job = call->parameters;
    struct thresholds thresholds;
    memcpy(&thresholds, call->third, sizeof thresholds);
    if (!(thresholds.sigma >= 0)) {
        report_failure(call, 0);
        return;
    }
    struct ranked* heap = (struct ranked*)scratch;
    struct candidate* list = (struct candidate*)(heap + job->boxes);
    int pending = 0;
    for (int index = 0; index < job->boxes; index++) {
        const float score = read_float(call->second, index);
        if (score > thresholds.score)
            list[pending++] = (struct candidate){read_corners(call->input, index), score, index};
    }
    memset(call->output, 0, job->limit * sizeof(int32_t));
    memset(call->second_output, 0, job->limit * sizeof(float));
    write_int32(call->output, job->limit,
                thresholds.sigma ? suppress_softly(call, list, pending, thresholds)
                                 : suppress_hard(call, list, pending, heap, thresholds.overlap));
}
