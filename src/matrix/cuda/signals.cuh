#pragma once

// Hopper's barriers in shared memory, and the copies that report to them. Addresses are those of the shared
// window.

namespace anymat {

inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

/// The same place in another thread block of the cluster.
inline unsigned in_block(unsigned address, int rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

inline void meet_cluster() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

/// A phase ends when all its arrivals and all the bytes that it expects have come.
struct Signal {
  unsigned address;

  void start(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals) : "memory");
  }

  void arrive() const { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory"); }

  void arrive_in_block(int rank) const {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(in_block(address, rank)) : "memory");
  }

  void arrive_and_expect(int bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  /// For the end of a phase of this parity. At the start, that of an odd one counts as past.
  void wait(unsigned parity) const {
    unsigned ended;
    do {
      asm volatile(
          "{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p;}"
          : "=r"(ended)
          : "r"(address), "r"(parity)
          : "memory");
    } while (ended == 0);
  }

  void fetch(unsigned to, const void* from, int bytes) const {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
        "l"(from), "r"(bytes), "r"(address)
        : "memory");
  }

  /// To that place, and this signal, in each of the cluster's blocks, or if `blocks` is 1 in this one.
  void broadcast(unsigned to, const void* from, int bytes, int blocks) const {
    if (blocks == 1) return fetch(to, from, bytes);
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], "
        "%2, "
        "[%3], %4;" ::"r"(to),
        "l"(from), "r"(bytes), "r"(address), "h"(static_cast<unsigned short>((1 << blocks) - 1))
        : "memory");
  }

  /// Both this signal and `to` are in one other block.
  void send(unsigned to, unsigned first, unsigned second) const {
    asm volatile(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%0], {%1, %2}, [%3];" ::"r"(to),
        "r"(first), "r"(second), "r"(address)
        : "memory");
  }
};

/// Takes `count` buffers in turn, and knows the parity of the round.
template <int count>
struct Turn {
  int buffer = 0;
  unsigned parity = 0;

  void advance() {
    if (++buffer == count) buffer = 0, parity ^= 1;
  }
};

/// Orders this thread's plain stores before bulk copies and wgmma that read them.
inline void show_shared_stores() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
inline void show_global_stores() { asm volatile("fence.proxy.async.global;" ::: "memory"); }

}  // namespace anymat
