#include "client/cli/commands.h"

int main(int argc, char** argv) {
  using namespace fpd::cli;
  return RunCommandLine(argc, argv, [](Command root) {
    AddDesignCommands(root);
    AddSimulateCommand(root);
    AddRunCommand(root);
    AddIdentifyCommand(root);
    AddImportCommand(root);
    AddExportCommand(root);

    AddEnvironmentCommands(root);
    AddIdealCommands(root);
    AddSessionCommands(root);
    AddHistoryCommands(root);
    AddBackupCommands(root);
    AddStatusCommand(root);
  });
}
