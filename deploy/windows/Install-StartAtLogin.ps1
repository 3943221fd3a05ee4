#Requires -Version 5.1
<#
.SYNOPSIS
Starts Launchrail whenever you sign in, as you, with your agents' logins. Needs no administrator.

.DESCRIPTION
It runs in a minimised window, where Ctrl-C drains it.
With -WhatIf it prints what it would start and changes nothing.

.EXAMPLE
.\Install-StartAtLogin.ps1 -Role runner
#>
[CmdletBinding(SupportsShouldProcess)]
param(
    [ValidateSet('up', 'runner', 'bot')] [string] $Role = 'up',
    [string] $Launchrail = 'launchrail',
    [switch] $Remove
)
$ErrorActionPreference = 'Stop'
$Role = $Role.ToLowerInvariant()
$link = "$([Environment]::GetFolderPath('Startup'))\Launchrail $Role.lnk"

if ($Remove) {
    if (Test-Path -LiteralPath $link) { Remove-Item -LiteralPath $link }
    return
}

$program = Get-Command $Launchrail -CommandType Application -ErrorAction SilentlyContinue | Select-Object -First 1
if (-not $program) { throw "$Launchrail was not found. Name launchrail.exe with -Launchrail." }
if (-not $PSCmdlet.ShouldProcess($link, 'Create the shortcut')) { return "$($program.Source) $Role" }

$shortcut = (New-Object -ComObject WScript.Shell).CreateShortcut($link)
$shortcut.TargetPath = $program.Source
$shortcut.Arguments = $Role
$shortcut.WorkingDirectory = $HOME
$shortcut.WindowStyle = 7  # minimised
$shortcut.Save()
"Launchrail starts at your next sign-in. To start it now, open $link."
