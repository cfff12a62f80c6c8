// Each function adds commands to the root command `fpd`.
#pragma once

#include "client/cli/command.h"

namespace fpd::cli {

void AddDesignCommands(Command root);
void AddSimulateCommand(Command root);
void AddRunCommand(Command root);
void AddIdentifyCommand(Command root);
void AddImportCommand(Command root);
void AddExportCommand(Command root);  // Defined in history.cc.

void AddEnvironmentCommands(Command root);
void AddIdealCommands(Command root);
void AddSessionCommands(Command root);
void AddHistoryCommands(Command root);
void AddBackupCommands(Command root);
void AddStatusCommand(Command root);

}  // namespace fpd::cli
