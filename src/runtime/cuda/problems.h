#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "anymat/diagnosis.h"
#include "runtime/cuda/cards.h"
#include "runtime/cuda/driver.h"
#include "runtime/cuda/library_search.h"

/// The cause and cure of each way that GPU set-up fails.
namespace anymat::cuda::problems {

constexpr std::string_view gpu_memory_cure = "close other programs that use the GPU, or use the CPU";

Problem no_driver(std::string_view reason);
Problem damaged_driver(std::string_view reason);
Problem old_driver(int driver_version);
/// `visible` is CUDA_VISIBLE_DEVICES.
Problem failed_initialisation(Status status, const std::optional<std::string>& visible);
Problem forked();

/// This value of CUDA_VISIBLE_DEVICES is a customary way to ask for no GPU.
bool hides_every_gpu(std::string_view visible);
/// The entries of CUDA_VISIBLE_DEVICES that the driver dropped, given that it shows `gpus`.
std::optional<Problem> dropped_entries(const std::optional<std::string>& visible, int gpus);
Problem no_such_gpu(int index, int gpus, const std::optional<std::string>& visible);
Problem failed_query(Device device, Status status);
Problem failed_start(const Card& card, Status status);

Problem unsupported_card(const Card& card);
Problem missing_library(Component component, const Card& card);
Problem damaged_library(Component component, const Card& card, std::string_view reason);
/// The library is of too new a CUDA for the driver, or else for the card.
Problem unsuitable_library(const LibraryFile& library, const Card& card);
Problem unwritable_cache(const std::filesystem::path& folder);

}  // namespace anymat::cuda::problems
