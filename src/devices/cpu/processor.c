/* See processor.h. */
#include "devices/cpu/processor.h"

#include "util/settings.h"

#include <stdio.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/platform/x86.h>

enum { PCI_VENDOR_INTEL = 0x8086, PCI_VENDOR_AMD = 0x1022 };

/* The C library knows already, and has checked that the system saves the wider registers. */
static enum cpu_level best_level(void)
{
#define HAS CPU_FEATURE_ACTIVE
    if (!(HAS(CMPXCHG16B) && HAS(LAHF64_SAHF64) && HAS(POPCNT) && HAS(SSE3) && HAS(SSSE3) && HAS(SSE4_1) &&
          HAS(SSE4_2)))
        return CPU_X86_64;
    if (!(HAS(AVX) && HAS(AVX2) && HAS(BMI1) && HAS(BMI2) && HAS(F16C) && HAS(FMA) && HAS(LZCNT) && HAS(MOVBE)))
        return CPU_X86_64_V2;
    if (!(HAS(AVX512F) && HAS(AVX512BW) && HAS(AVX512CD) && HAS(AVX512DQ) && HAS(AVX512VL)))
        return CPU_X86_64_V3;
    return CPU_X86_64_V4;
#undef HAS
}

enum cpu_level processor_level(void)
{
    return (enum cpu_level)min_u64(best_level(), setting_number(SETTING_CPU_LEVEL, CPU_X86_64_V4));
}

void processor_describe(struct device_description *description)
{
    unsigned vendor[4] = {0}, brand[13] = {0}, signature = 0, unused = 0;
    __cpuid(0, unused, vendor[0], vendor[2], vendor[1]);
    __cpuid(1, signature, unused, unused, unused);
    for (unsigned i = 0; i < 3; i++)
        __cpuid(0x80000002 + i, brand[4 * i], brand[4 * i + 1], brand[4 * i + 2], brand[4 * i + 3]);
    const char *name = (const char *)brand + strspn((const char *)brand, " ");
    size_t length = strlen(name);
    while (length && name[length - 1] == ' ')
        length--;
    (void)snprintf(description->name, sizeof description->name, "%.*s", length ? (int)length : 3,
                   length ? name : "CPU");
    memcpy(description->vendor, vendor, sizeof vendor);
    description->vendor_id = strcmp(description->vendor, "GenuineIntel") == 0 ? PCI_VENDOR_INTEL : PCI_VENDOR_AMD;
    memcpy(description->uuid, "weft-cpu", 8);
    memcpy(description->uuid + 8, &description->vendor_id, 4);
    memcpy(description->uuid + 12, &signature, 4);
}

#else
#include <sys/auxv.h>

enum { PCI_VENDOR_ARM = 0x13b5 };

enum cpu_level processor_level(void)
{
    return CPU_AARCH64;
}

/* The processor has no name to give, only the numbers of its maker and its part. */
void processor_describe(struct device_description *description)
{
    uint64_t identity = 0;
    if (getauxval(AT_HWCAP) & HWCAP_CPUID)
        __asm__("mrs %0, midr_el1" : "=r"(identity));
    (void)snprintf(description->name, sizeof description->name, "AArch64 CPU (implementer 0x%02x, part 0x%03x)",
                   (unsigned)(identity >> 24 & 0xff), (unsigned)(identity >> 4 & 0xfff));
    (void)snprintf(description->vendor, sizeof description->vendor, "ARM");
    description->vendor_id = PCI_VENDOR_ARM;
    memcpy(description->uuid, "weft-cpu", 8);
    memcpy(description->uuid + 8, &description->vendor_id, 4);
    memcpy(description->uuid + 12, &identity, 4);
}
#endif
