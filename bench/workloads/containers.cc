/* Indexes documents with the standard maps, vectors and strings, and drops the oldest. */
#include "workload.h"

#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

namespace
{

constexpr size_t document_count = 30000, kept_documents = 500, vocabulary = 20000;
constexpr size_t min_fields = 4, max_fields = 64, max_text_bytes = 256;

using Document = std::map<std::string, std::string>;
using Index = std::unordered_map<std::string, std::vector<size_t>>;

Document make_document(uint64_t *random)
{
    Document document;
    for (size_t left = random_size(random, min_fields, max_fields); left > 0; left--) {
        std::string key = "catalog/attribute/" + std::to_string(random_below(random, vocabulary));
        std::string text(random_size(random, MIN_BLOCK_BYTES, max_text_bytes), 'x');
        document[key] = text.append("=").append(key);
    }
    return document;
}

uint64_t remove_oldest(Index &index, const Document &document)
{
    uint64_t checksum = 0;
    for (const auto &[key, text] : document) {
        std::vector<size_t> &postings = index[key];
        checksum += postings.front() + text.size();
        postings.erase(postings.begin());
        if (postings.empty())
            index.erase(key);
    }
    return checksum;
}

} // namespace

int main()
{
    uint64_t random = 0, checksum = 0;
    std::deque<Document> documents;
    Index index;
    for (size_t id = scaled(document_count); id > 0; id--) {
        Document document = make_document(&random);
        for (const auto &field : document)
            index[field.first].push_back(id);
        documents.push_back(document);
        if (documents.size() > kept_documents) {
            checksum += remove_oldest(index, documents.front());
            documents.pop_front();
        }
    }
    return finish(checksum + index.size());
}
