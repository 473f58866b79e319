#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>

#include "libhtcgrid/base/fail.hpp"

namespace htcgrid::xml {

/// An XML document from an untrusted source. It must be well formed, within the limits, and without a DTD.
class Document {
public:
    /// `source` names the document in error messages.
    Document(std::string_view bytes, std::string source);

    [[nodiscard]] pugi::xml_node root() const { return tree_.document_element(); }

    /// Throws an Error with the message "SOURCE, line N: PROBLEM".
    [[noreturn]] void refuse_at(pugi::xml_node node, std::string_view problem,
                                const Remedy& remedy = Remedy{""}) const;

private:
    [[noreturn]] void refuse_at(std::size_t offset, std::string_view problem,
                                const Remedy& remedy = Remedy{""}) const;
    void check_characters() const;
    void parse(unsigned options);
    void check_references() const;
    void check_element(pugi::xml_node element, int depth) const;

    std::string source_;
    std::string text_;
    pugi::xml_document tree_;
};

}  // namespace htcgrid::xml
