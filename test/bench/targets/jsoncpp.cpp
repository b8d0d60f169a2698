// Parses a JSON file, and writes it again.
#include <fstream>
#include <iostream>
#include <json/json.h>

int main(int argc, char **argv) {
  std::ifstream file(argv[argc - 1]);
  Json::Value document;
  std::string errors;
  if (!Json::parseFromStream(Json::CharReaderBuilder(), file, &document, &errors))
    return 1;
  std::cout << Json::writeString(Json::StreamWriterBuilder(), document).size() << '\n';
}
