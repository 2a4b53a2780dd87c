/* Starts the processor, and reaches the host's streams through Arm's semihosting calls. */
#include "board.h"

#include <stdint.h>
#include <string.h>

enum { SYS_OPEN = 0x01, SYS_WRITE = 0x05, SYS_READ = 0x06, SYS_EXIT = 0x18 };
enum { EXIT_SUCCEEDED = 0x20026, EXIT_FAILED = 0x20023 };
enum stream { INPUT = 0, OUTPUT = 4, ERRORS = 8 }; /* the modes in which ":tt" is each of them */
enum { UNTOUCHED = 0x5a17c3e9 };

/* From board.ld. */
extern char data_image[], data_start[], data_end[], bss_start[], bss_end[];
extern uint32_t stack_bottom[], stack_top[];

int main(void);

static uintptr_t call_host(uintptr_t operation, uintptr_t argument) {
    register uintptr_t r0 __asm__("r0") = operation, r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

/* Gives the number of bytes that it moved. */
static size_t transfer(uintptr_t operation, enum stream stream, const void* data, size_t bytes) {
    static uintptr_t handles[3];
    uintptr_t* handle = &handles[stream / 4];
    if (!*handle)
        *handle = call_host(SYS_OPEN, (uintptr_t)(uintptr_t[]){(uintptr_t)":tt", stream, 3});
    size_t done = 0;
    while (done < bytes) {
        const uintptr_t request[] = {*handle, (uintptr_t)data + done, bytes - done};
        const size_t left = call_host(operation, (uintptr_t)request);
        if (left >= bytes - done) break;
        done = bytes - left;
    }
    return done;
}

static void say(const char* text) {
    transfer(SYS_WRITE, ERRORS, text, strlen(text));
}

static _Noreturn void stop(uintptr_t reason) {
    for (;;)
        call_host(SYS_EXIT, reason);
}

void board_fail(const char* message) {
    say("firmware: ");
    say(message);
    say("\n");
    stop(EXIT_FAILED);
}

bool board_read(void* data, size_t bytes, bool may_end) {
    const size_t done = transfer(SYS_READ, INPUT, data, bytes);
    if (done < bytes && (done || !may_end)) board_fail("the input ends in the middle of a run");
    return done == bytes;
}

void board_write(const void* data, size_t bytes) {
    if (transfer(SYS_WRITE, OUTPUT, data, bytes) < bytes) board_fail("cannot write an output");
}

static void report_stack(void) {
    const volatile uint32_t* lowest = stack_bottom;
    while (*lowest == UNTOUCHED)
        lowest++;
    char digits[12] = "", *first = digits + sizeof digits - 1;
    for (size_t bytes = (size_t)(stack_top - lowest) * sizeof *lowest; bytes; bytes /= 10)
        *--first = (char)('0' + bytes % 10);
    say("firmware: the stack reached ");
    say(first);
    say(" bytes\n");
}

void board_reset(void) {
#ifdef __ARM_FP
    *(volatile uint32_t*)0xe000ed88 |= 0xf << 20; /* CPACR: turn the floating-point unit on */
    __asm__ volatile("dsb\n isb" : : : "memory");
#endif
    memcpy(data_start, data_image, (size_t)(data_end - data_start));
    memset(bss_start, 0, (size_t)(bss_end - bss_start));
    uint32_t* in_use;
    __asm__ volatile("mov %0, sp" : "=r"(in_use));
    for (volatile uint32_t* word = stack_bottom; word < in_use; word++)
        *word = UNTOUCHED;
    main();
    report_stack();
    stop(EXIT_SUCCEEDED);
}

static void fault(void) {
    board_fail("the processor faulted");
}

/* With their own handlers disabled, all faults arrive as the last of these. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t* stack;
    void (*reset)(void), (*non_maskable_interrupt)(void), (*hard_fault)(void);
} vectors = {stack_top, board_reset, fault, fault};
