#pragma once

// Numbers and pieces of text, packed into a string. A number takes seven bits to a byte, and a piece follows its
// length.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace clusterstress::packed_text {

inline constexpr unsigned more_follows = 0x80;

inline constexpr std::size_t longest_number_bytes = 10;

// Into room that the caller has made.
inline void put_number(char*& at, std::uint64_t number) {
  for (; number >= more_follows; number /= more_follows) *at++ = static_cast<char>(number | more_follows);
  *at++ = static_cast<char>(number);
}

inline void append_number(std::string& packed, std::uint64_t number) {
  for (; number >= more_follows; number /= more_follows) packed += static_cast<char>(number | more_follows);
  packed += static_cast<char>(number);
}

inline void append_piece(std::string& packed, std::string_view piece) {
  append_number(packed, piece.size());
  packed += piece;
}

inline std::uint64_t take_number(const char*& at) {
  std::uint64_t number = static_cast<unsigned char>(*at++);
  if (number < more_follows) return number;
  number -= more_follows;
  for (unsigned shift = 7, byte = more_follows; byte >= more_follows; shift += 7) {
    byte = static_cast<unsigned char>(*at++);
    number |= std::uint64_t{byte % more_follows} << shift;
  }
  return number;
}

inline std::string_view take_text(const char*& at, std::size_t length) {
  return {std::exchange(at, at + length), length};
}

inline std::string_view take_piece(const char*& at) {
  const std::size_t length = take_number(at);
  return take_text(at, length);
}

}  // namespace clusterstress::packed_text
