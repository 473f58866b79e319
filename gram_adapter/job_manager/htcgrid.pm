# Lets a stock Globus job manager pass its jobs to htcgrid. It has no poll: htcgrid-seg reports their states.
package Globus::GRAM::JobManager::htcgrid;

use strict;
use warnings;
use parent 'Globus::GRAM::JobManager';

use Globus::Core::Config;
use Globus::GRAM::Error;
use Globus::GRAM::JobState;
use IPC::Open3;

# The job manager has done the substitutions and the staging, and what is left is RSL that htcgrid reads.
my @PASSED_ON = qw(executable arguments directory environment stdin stdout stderr count host_count job_type
    queue project max_time max_wall_time max_cpu_time min_memory max_memory node_mode job_name);

sub rsl_value {
    my ($value) = @_;
    return '(' . join(' ', map { rsl_value($_) } @$value) . ')' if ref $value;
    return '"' . ($value =~ s/"/""/gr) . '"';
}

# Returns whether it succeeded, and what it printed.
sub htcgrid {
    my ($input, @arguments) = @_;
    my $settings = Globus::Core::Config->new('${sysconfdir}/globus/globus-htcgrid.conf');
    my $setting = sub { $settings && $settings->get_attribute($_[0]) };
    local @ENV{qw(HTCGRID_URL HTCGRID_HOME)} = map { $setting->($_) || '' } qw(url home);
    local $SIG{PIPE} = 'IGNORE';
    my ($to, $from);
    my $pid = eval { open3($to, $from, undef, $setting->('htcgrid') || 'htcgrid', @arguments) } or return (0, $@);
    print {$to} $input;
    close $to;
    my $output = do { local $/; <$from> };
    waitpid $pid, 0;
    return ($? == 0, $output);
}

sub submit {
    my ($self) = @_;
    my $job = $self->{JobDescription};
    # A job manager passes on no failure's code from the event log, so the commonest are caught here.
    return Globus::GRAM::Error::BAD_DIRECTORY() unless chdir $job->directory();
    return Globus::GRAM::Error::EXECUTABLE_NOT_FOUND() unless -e $job->executable();
    return Globus::GRAM::Error::EXECUTABLE_PERMISSIONS() unless -f _ && -x _;
    return Globus::GRAM::Error::STDIN_NOT_FOUND() unless -r $job->stdin();

    my $rsl = '&';
    for my $name (@PASSED_ON) {
        my @values = grep { defined } $job->$name();
        $rsl .= "($name=" . join(' ', map { rsl_value($_) } @values) . ')' if @values;
    }
    my ($succeeded, $output) = htcgrid($rsl, qw(submit --clean-env --file - --key), 'gram-' . $job->uniq_id());
    return {JOB_ID => $1, JOB_STATE => Globus::GRAM::JobState::PENDING()} if $succeeded && $output =~ /^(\d+)$/m;
    $self->respond({GT3_FAILURE_MESSAGE => $output =~ s/\s+/ /gr});
    return Globus::GRAM::Error->new($output =~ /\(GRAM error (\d+)\)$/ ? $1 : 17);
}

sub cancel {
    my ($self) = @_;
    my ($succeeded) = htcgrid('', 'cancel', $self->{JobDescription}->jobid());
    return $succeeded ? {JOB_STATE => Globus::GRAM::JobState::FAILED()} : Globus::GRAM::Error::JOB_CANCEL_FAILED();
}

1;
