// Makes CPUID report a CPU with AVX2 but neither AVX-512 nor VNNI, to the calling thread.
// LiteRT has no setting for this. Linux can make CPUID fault, and the handler then answers it.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static const unsigned char CPUID[] = {0x0F, 0xA2};
static struct sigaction previous;

static bool allow_cpuid(bool allowed) {
    return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed) == 0;
}

static void answer_cpuid(int signal, siginfo_t* info, void* context) {
    greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
    if (info->si_code != SI_KERNEL || memcmp((void*)registers[REG_RIP], CPUID, sizeof CPUID)) {
        sigaction(signal, &previous, NULL);  // A real fault, which will now recur.
        return;
    }
    const unsigned leaf = (unsigned)registers[REG_RAX], subleaf = (unsigned)registers[REG_RCX];
    unsigned a, b, c, d;
    allow_cpuid(true);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    allow_cpuid(false);
    if (leaf == 7 && subleaf == 0) {
        b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
        c &= ~(bit_AVX512VBMI | bit_AVX512VNNI | bit_GFNI);
    } else if (leaf == 7) {
        a = b = c = d = 0;  // AVX-VNNI, AVX10 and later features.
    }
    registers[REG_RAX] = a;
    registers[REG_RBX] = b;
    registers[REG_RCX] = c;
    registers[REG_RDX] = d;
    registers[REG_RIP] += sizeof CPUID;
}

// False if the CPU or the kernel cannot do it.
bool hide_avx512(void) {
    const struct sigaction action = {.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO};
    return sigaction(SIGSEGV, &action, &previous) == 0 && allow_cpuid(false);
}
