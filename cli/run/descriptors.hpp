// The descriptors that `cudiag run` was started with. They are the command's: a lock or a pipe among them must be free
// as soon as the command lets go of it.
#pragma once

#include <initializer_list>
#include <vector>

namespace cudiag {

class InheritedDescriptors {
public:
    // Before this process opens any of its own.
    InheritedDescriptors();

    // Stderr, and those whose text must keep its order with stderr's. None if stderr cannot be written.
    std::vector<int> sharing_stderr() const;

    // Once the command has them. Stderr stays.
    void release() const;

private:
    std::vector<int> numbers_;
};

// In a helper process.
void close_all_but(std::initializer_list<int> kept);

void point_at_nothing(int descriptor);

}  // namespace cudiag
