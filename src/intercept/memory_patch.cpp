#include "parvac/intercept/memory_patch.hpp"

#include <cstring>

#include <sys/mman.h>
#include <unistd.h>

namespace parvac::intercept
{
namespace
{

int protection_of(const Executable &executable, const ElfW(Phdr) & segment, std::uintptr_t page,
                  std::uintptr_t page_size)
{
    // The loader rounds both ends of the RELRO segment down to a page.
    for (const ElfW(Phdr) & relro : executable.segments) {
        const std::uintptr_t start = executable.base + relro.p_vaddr;
        if (relro.p_type == PT_GNU_RELRO && page >= (start & ~(page_size - 1)) &&
            page + page_size <= start + relro.p_memsz)
            return PROT_READ;
    }
    return ((segment.p_flags & PF_R) != 0 ? PROT_READ : 0) |
           ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
           ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
}

// The address from which the code loads a byte before it does anything else, or 0. Instructions for
// control-flow protection and frame pointers may come first.
std::uintptr_t first_byte_load([[maybe_unused]] std::uintptr_t code)
{
    [[maybe_unused]] const auto read = [](std::uintptr_t address) {
        std::uint32_t word = 0;
        std::memcpy(&word, reinterpret_cast<const void *>(address), sizeof word);
        return word;
    };
#if defined(__x86_64__)
    for (std::uintptr_t at = code; at <= code + 8; at++) {
        if ((read(at) & 0xffffff) == 0x05b60f) // movzbl offset(%rip), %eax
            return at + 7 + static_cast<std::int32_t>(read(at + 3));
        if ((read(at) & 0xffff) == 0x058a) // movb offset(%rip), %al
            return at + 6 + static_cast<std::int32_t>(read(at + 2));
    }
#elif defined(__aarch64__)
    for (std::uintptr_t at = code; at <= code + 12; at += 4) {
        const std::uint32_t adrp = read(at);
        const std::uint32_t ldrb = read(at + 4);
        if ((adrp & 0x9f000000) != 0x90000000 || (ldrb & 0xffc00000) != 0x39400000)
            continue;
        const auto pages = static_cast<std::int32_t>((adrp >> 5 << 13) | (adrp >> 29 & 3) << 11);
        return (at & ~std::uintptr_t{0xfff}) + std::intptr_t{pages} * 2 + (ldrb >> 10 & 0xfff);
    }
#endif
    return 0;
}

} // namespace

Executable Executable::find()
{
    Executable executable;
    // The executable is always the first object.
    dl_iterate_phdr(
        [](dl_phdr_info *object, std::size_t /*size*/, void *result) {
            *static_cast<Executable *>(result) = {object->dlpi_addr,
                                                  {object->dlpi_phdr, object->dlpi_phnum}};
            return 1;
        },
        &executable);
    return executable;
}

const ElfW(Phdr) * Executable::segment_at(std::uintptr_t address, unsigned type) const
{
    for (const ElfW(Phdr) & segment : segments) {
        if (segment.p_type == type && address - (base + segment.p_vaddr) < segment.p_memsz)
            return &segment;
    }
    return nullptr;
}

const char *patch_pointer(void *slot, void *value)
{
    const Executable executable = Executable::find();
    const auto address = reinterpret_cast<std::uintptr_t>(slot);
    const ElfW(Phdr) *segment = executable.segment_at(address, PT_LOAD);
    if (segment == nullptr)
        return "the pointer is not in the server's executable";

    const auto page_size = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
    const std::uintptr_t into_page = address % page_size;
    void *page = static_cast<char *>(slot) - into_page;
    const int protection = protection_of(executable, *segment, address - into_page, page_size);
    const bool read_only = (protection & PROT_WRITE) == 0;

    if (read_only && mprotect(page, page_size, protection | PROT_WRITE) != 0)
        return "the system refused to make the page writable";

    void *original = nullptr;
    std::memcpy(&original, slot, sizeof original);
    std::memcpy(slot, &value, sizeof value);
    if (read_only && mprotect(page, page_size, protection) != 0) {
        std::memcpy(slot, &original, sizeof original);
        return "the system refused to make the page read-only again";
    }
    return nullptr;
}

bool *find_flag_of(bool (*getter)())
{
    const std::uintptr_t address = first_byte_load(reinterpret_cast<std::uintptr_t>(getter));
    const ElfW(Phdr) *segment = Executable::find().segment_at(address, PT_LOAD);
    if (address == 0 || segment == nullptr || (segment->p_flags & PF_W) == 0)
        return nullptr;

    auto *byte = reinterpret_cast<volatile unsigned char *>(address);
    if (*byte != 0 || getter())
        return nullptr;
    *byte = 1;
    const bool follows = getter();
    *byte = 0;
    return follows ? reinterpret_cast<bool *>(address) : nullptr;
}

} // namespace parvac::intercept
