#include "service/index/case_folding.h"

#include <utf8proc.h>

#include <algorithm>
#include <memory>

#include "base/text.h"

namespace fleet::service {

std::string fold_case(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return lower(text);
  const std::string valid = mend_utf8(text);
  utf8proc_uint8_t* folded = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(valid.data()), std::ssize(valid), &folded,
                                 static_cast<utf8proc_option_t>(UTF8PROC_CASEFOLD | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owned(folded, std::free);
  if (size < 0) throw std::bad_alloc();  // The one way for valid text to fail.
  return {folded, folded + size};
}

}  // namespace fleet::service
